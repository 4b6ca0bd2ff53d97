#pragma once

#include <optional>

#include "result/result.h"

namespace rdmascope::result {

/// Names one number of a result: a metric, or a statistic of a step.
struct Figure {
  std::string name;  // "connections_per_second"; for a step, one of statistic_names()
  std::string step;  // empty for a metric
  std::string side = "client";

  /// With its unit: "connections_per_second", "create_qp.p50_ns", "server.accept.mean_ns".
  std::string key() const;
  /// Work done in a second, so that more is better. A figure given in bits too counts once.
  bool is_rate() const;
  /// Nothing if the result does not have it.
  std::optional<double> in(const Result& result) const;

  bool operator==(const Figure&) const = default;
};

inline bool is_time(std::string_view key) {
  return key.ends_with("_ns") || key.ends_with("_ns_per_gib");
}

/// "p50", "mean", "count" and so on.
const std::vector<std::string>& statistic_names();

/// The step that stands for a benchmark as a whole; empty if it has none.
std::string principal_step(std::string_view benchmark);
/// The steps of a result that are worth a picture: the principal one, or all of a few.
std::vector<const Step*> main_steps(const Result& result);

}  // namespace rdmascope::result
