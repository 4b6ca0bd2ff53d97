#pragma once

#include "report/text.h"
#include "result/figure.h"

// What points, parameters and figures are called, and how their values read.
namespace rdmascope::report {

/// The keys of the parameters that differ among the results.
std::vector<std::string> varying_parameters(Results results);
/// A parameter's value with its unit: "4 KiB", "2s", "1,000". Empty if the result has none.
std::string parameter_text(const Result& result, const std::string& key);
TextTable::Row parameter_cells(const Result& result, const std::vector<std::string>& keys);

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

/// The pieces that are not empty, with commas between.
std::string join_names(std::vector<std::string> pieces);

}  // namespace rdmascope::report
