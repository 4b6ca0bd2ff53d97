#pragma once

#include <set>

#include "result/figure.h"
#include "run/benchmark.h"

namespace rdmascope::mesh {

/// The one number of a flow that stands in the matrix, for a benchmark that a mesh can run.
struct FlowFigure {
  std::string_view benchmark;
  const result::Declaration* declared = nullptr;
  result::Figure source;
  /// The parameters that name something on one host.
  std::set<std::string> local_keys;

  /// Nothing unless the run went well.
  std::optional<double> of(const result::Result& result) const;
  bool higher_is_better() const { return source.better == result::Better::more; }
};

/// The benchmarks that a mesh can run.
std::vector<std::string> benchmark_names();
/// "connect, latency or check"
std::string benchmark_choices();
/// Throws a usage error for any other.
const FlowFigure& figure_of(std::string_view benchmark);

}  // namespace rdmascope::mesh
