#include "benchmarks/connect/limit.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rdmascope::benchmarks::connect {
namespace {

const std::map<std::string, double>& percentiles() {
  static const std::map<std::string, double> kPercentiles{
      {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"p999", 99.9}, {"max", 100}};
  return kPercentiles;
}

}  // namespace

Limit Limit::parse(const std::string& text) {
  const auto sides = split(lower_case(text), '<');
  const Duration bound = parse_duration(sides.back()).value_or(0s);
  if (sides.size() != 2 || bound == 0s ||
      (sides[0] != "mean" && !percentiles().contains(sides[0]))) {
    throw usage_error(
        "--limit cannot be '" + text + "'",
        "give mean, p50, p90, p99, p99.9 or max, then < and a time, in quotes: 'p99<50ms'");
  }
  return {sides[0], bound};
}

uint64_t Limit::value_of(const stats::Distribution& samples) const {
  return statistic == "mean" ? static_cast<uint64_t>(samples.mean())
                             : samples.percentile(percentiles().at(statistic));
}

}  // namespace rdmascope::benchmarks::connect
