#include "result/statistic.h"

#include "result/enum_names.h"

namespace rdmascope::result {

std::string_view label_of(Statistic statistic) {
  return statistic == Statistic::p999 ? "p99.9" : name_of(statistic);
}

std::optional<Statistic> statistic_named(std::string_view name) {
  if (name == label_of(Statistic::p999)) return Statistic::p999;
  return enum_named<Statistic>(name, kStatisticNames);
}

double statistic_of(const stats::Distribution& samples, Statistic statistic) {
  const auto at = [&](double percent) { return static_cast<double>(samples.percentile(percent)); };
  switch (statistic) {
    case Statistic::p50: return at(50);
    case Statistic::p90: return at(90);
    case Statistic::p99: return at(99);
    case Statistic::p999: return at(99.9);
    case Statistic::mean: return samples.mean();
    case Statistic::min: return at(0);
    case Statistic::max: return at(100);
    case Statistic::stddev: return samples.standard_deviation();
    case Statistic::count: return static_cast<double>(samples.count);
    default: return 0;
  }
}

uint64_t fewest_samples(Statistic statistic, uint64_t beyond) {
  if (statistic == Statistic::p999) return 1000 * beyond;
  if (statistic == Statistic::p99) return 100 * beyond;
  return statistic == Statistic::p90 ? 10 * beyond : 1;
}

}  // namespace rdmascope::result
