#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/fault_json.h"
#include "benchmarks/bandwidth/metrics.h"
#include "mesh/flow_benchmarks.h"

namespace rdmascope::mesh {

/// What a member tells the root of one flow.
struct FlowReport {
  /// For the matrix. A flow that failed may have one too.
  std::optional<double> figure;
  /// What it is judged by, if that is not the figure.
  std::optional<double> judged_figure;
  std::optional<Fault> fault;
  /// Of the figures that the root asked for, in order.
  std::vector<std::optional<double>> asked;

  static FlowReport of(const result::Result& result, const result::Declaration& declared,
                       const std::vector<result::Figure>& asked_for = {}) {
    FlowReport report{.figure = flow_figure(declared).in(result)};
    if (result.status != result::Status::ok) report.fault = result.errors.at(0);
    for (const result::Figure& figure : asked_for) report.asked.push_back(figure.in(result));
    // However slow one direction is, the sum of both never falls below half.
    const auto outward = result.find(benchmarks::bandwidth::kClientBytesPerSecond);
    const auto inward = result.find(benchmarks::bandwidth::kServerBytesPerSecond);
    if (outward && inward) report.judged_figure = 2 * std::min(*outward, *inward);
    return report;
  }

  /// Throws if it is malformed.
  static FlowReport from_wire(const Json& entry) {
    const auto positive = [&](const char* key) {
      const double value = entry.value(key, 0.0);
      return value > 0 ? std::optional(value) : std::nullopt;
    };
    FlowReport report{positive("figure"), positive("judged_figure")};
    if (entry.contains("fault")) report.fault = fault_from_wire(entry["fault"]);
    for (const Json& value : entry.value("asked", Json::array()))
      report.asked.push_back(value.is_null() ? std::nullopt : std::optional(value.get<double>()));
    return report;
  }

  Json to_wire() const {
    Json entry = Json::object();
    if (figure) entry["figure"] = *figure;
    if (judged_figure) entry["judged_figure"] = *judged_figure;
    if (fault) entry["fault"] = fault_to_wire(*fault);
    for (const auto& value : asked) entry["asked"].push_back(value ? Json(*value) : Json());
    return entry;
  }

  /// Higher is worse. Nothing if it failed, or has no figure.
  std::optional<double> cost(bool higher_is_better) const {
    if (fault || !figure) return {};
    const double value = judged_figure.value_or(*figure);
    return higher_is_better ? 1 / value : value;
  }
};

}  // namespace rdmascope::mesh
