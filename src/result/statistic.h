#pragma once

#include <array>
#include <optional>
#include <string_view>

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
std::string_view label_of(Statistic statistic);
/// By its name or its label.
std::optional<Statistic> statistic_named(std::string_view name);

/// 0 for `span` and `failed`, which only the step knows.
double statistic_of(const stats::Distribution& samples, Statistic statistic);
/// How many samples it takes for `beyond` of them to lie past a high percentile; 1 for the rest.
uint64_t fewest_samples(Statistic statistic, uint64_t beyond);

}  // namespace rdmascope::result
