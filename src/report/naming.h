#pragma once

#include "report/text.h"
#include "result/figure.h"

// What points and figures are called, in comparisons, verdicts and charts.
namespace rdmascope::report {

/// Of the results of each benchmark, the parameters that tell them apart.
class PointNames {
 public:
  explicit PointNames(const std::vector<const result::Result*>& results);
  explicit PointNames(Results results);

  /// "op write, size 4 KiB"; empty if the benchmark has one point. `except` is left out.
  std::string parameters(const result::Result& result, const std::string& except = "") const;
  /// "latency, op write, size 4 KiB"
  std::string full(const result::Result& result) const;
  const std::vector<std::string>& keys(const std::string& benchmark) const {
    return keys_.at(benchmark);
  }

 private:
  std::map<std::string, std::vector<std::string>> keys_;
};

/// "create_qp", "server accept"
std::string step_name(const std::string& step, const std::string& side);
/// "create_qp p50", "server accept mean", "connections_per_second"
std::string figure_name(const result::Figure& figure);
/// With the unit that `key` ends in: "12.3 µs", "2,786 /s", "94.1 Gb/s".
std::string figure_text(const std::string& key, double value);

/// The pieces that are not empty, with commas between.
std::string join_names(std::vector<std::string> pieces);

}  // namespace rdmascope::report
