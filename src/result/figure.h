#pragma once

#include <fmt/format.h>

#include "result/result.h"
#include "result/statistic.h"

namespace rdmascope::result {

/// Names one number of a result: a metric, or a statistic of a step.
struct Figure {
  std::string name;                    // of the metric or the step
  std::optional<Statistic> statistic;  // none for a metric
  Side side = Side::client;
  Unit unit = Unit::count;
  Better better = Better::neither;

  static Figure of(const Metric& metric) {
    return {.name = std::string(metric.name), .unit = metric.unit, .better = metric.better};
  }
  static Figure of(std::string_view step, Side side, Statistic statistic) {
    const bool counts = statistic == Statistic::count || statistic == Statistic::failed;
    return {std::string(step), statistic, side, counts ? Unit::count : Unit::nanoseconds,
            counts ? Better::neither : Better::less};
  }

  /// With its unit: "connections_per_second", "create_qp.p50_ns", "server.accept.mean_ns".
  std::string key() const {
    if (!statistic) return name;
    return fmt::format("{}{}.{}{}", side == Side::server ? "server." : "", name,
                       name_of(*statistic), is_time() ? "_ns" : "");
  }
  bool is_time() const { return unit == Unit::nanoseconds || unit == Unit::nanoseconds_per_gib; }

  /// Nothing if the result does not have it.
  std::optional<double> in(const Result& result) const {
    if (*this == of(kElapsed)) return static_cast<double>(result.elapsed_ns);
    if (!statistic) return number_in(result.metrics, name);
    const Step* step = result.find_step(name, side);
    if (step == nullptr || (is_time() && step->samples.count == 0)) return std::nullopt;
    if (statistic == Statistic::failed) return static_cast<double>(step->failed);
    if (statistic == Statistic::span) return static_cast<double>(step->span_ns);
    return statistic_of(step->samples, *statistic);
  }

  bool operator==(const Figure&) const = default;
};

}  // namespace rdmascope::result
