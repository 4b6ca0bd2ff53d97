#pragma once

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

  static Figure of(const Metric& metric);
  static Figure of(std::string_view step, Side side, Statistic statistic);

  /// With its unit: "connections_per_second", "create_qp.p50_ns", "server.accept.mean_ns".
  std::string key() const;
  bool is_time() const { return unit == Unit::nanoseconds || unit == Unit::nanoseconds_per_gib; }
  /// Nothing if the result does not have it.
  std::optional<double> in(const Result& result) const;

  bool operator==(const Figure&) const = default;
};

}  // namespace rdmascope::result
