#pragma once

#include <array>

#include "result/enum_names.h"
#include "stats/distribution.h"

namespace rdmascope::result {

/// One number of a step.
enum class Statistic { p50, p90, p99, p999, mean, min, max, stddev, span, count, failed };

constexpr auto kStatisticNames = std::to_array<std::string_view>(
    {"p50", "p90", "p99", "p999", "mean", "min", "max", "stddev", "span", "count", "failed"});

constexpr std::string_view name_of(Statistic statistic) {
  return kStatisticNames.at(static_cast<size_t>(statistic));
}

/// As a table shows it: "p99.9" for "p999".
constexpr std::string_view label_of(Statistic statistic) {
  return statistic == Statistic::p999 ? "p99.9" : name_of(statistic);
}

/// By its name or its label.
inline std::optional<Statistic> statistic_named(std::string_view name) {
  if (name == label_of(Statistic::p999)) return Statistic::p999;
  return enum_named<Statistic>(name, kStatisticNames);
}

/// 0 for `span` and `failed`, which only the step knows.
inline double statistic_of(const stats::Distribution& samples, Statistic statistic) {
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

/// How many samples it takes for `beyond` of them to lie past a high percentile; 1 for the rest.
constexpr uint64_t fewest_samples(Statistic statistic, uint64_t beyond) {
  if (statistic == Statistic::p999) return 1000 * beyond;
  if (statistic == Statistic::p99) return 100 * beyond;
  return statistic == Statistic::p90 ? 10 * beyond : 1;
}

}  // namespace rdmascope::result
