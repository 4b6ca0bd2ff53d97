#pragma once

#include "result/comparison.h"

namespace rdmascope {

// What points, parameters and figures are called, and how their values read.

using result::Result;
using result::Status;
using Results = std::span<const Result>;
using Row = std::vector<std::string>;

/// The keys of the parameters that differ among the results. The run's name and the peer are
/// among them only where nothing else tells two results apart.
std::vector<std::string> varying_parameters(Results results);
/// A parameter's value with its unit: "4 KiB", "2s", "1,000". Empty if the result has none.
std::string parameter_text(const Result& result, const std::string& key);
Row parameter_cells(const Result& result, const std::vector<std::string>& keys);

/// Adds to `keys` each of the candidates that tells more of the results apart.
void add_telling_keys(Results results, std::span<const std::string> candidates,
                      std::vector<std::string>& keys);

/// Of the results of each benchmark, the parameters that tell them apart.
class PointNames {
 public:
  explicit PointNames(Results results);

  /// "op write, size 4 KiB"; empty if the benchmark has one point. `except` is left out.
  std::string parameters(const Result& result, const std::string& except = "") const;
  /// "latency, op write, size 4 KiB"
  std::string full(const Result& result) const;
  const std::vector<std::string>& keys(const std::string& benchmark) const {
    return keys_.at(benchmark);
  }

 private:
  std::map<std::string, std::vector<std::string>> keys_;
};

/// "create_qp", "server accept"
std::string step_name(const std::string& step, Side side);
/// "create_qp p50", "server accept mean", "connections_per_second"
std::string figure_name(const result::Figure& figure);
/// "12.3 µs", "2,786 /s", "94.1 Gb/s".
std::string figure_text(Unit unit, double value);

/// What a check found: its worst value, or how many results of those that it wanted.
std::string what_was_found(const result::PlanCheck& check);
/// "round_trip p50 went from 2.00 µs to 32.0 µs (new/old 16.0)"
std::string change_text(const result::FigureComparison& entry);
/// Fine enough to tell on which side of a threshold it lies.
std::string ratio_text(double ratio);
PointNames compared_point_names(const result::Comparison& comparison);
/// A metric, or a figure of the principal step.
bool is_headline(const result::PointComparison& point, const result::Figure& figure);

}  // namespace rdmascope
