#pragma once

#include "run/benchmark.h"

namespace rdmascope::mesh {

/// The one number of a flow that stands in the matrix.
struct Figure {
  std::string_view benchmark;
  std::string_view name;
  bool higher_is_better = false;

  /// Nothing unless the run went well.
  std::optional<double> of(const result::Result& result) const;
};

/// The benchmarks that a mesh can run.
std::vector<std::string> benchmark_names();
/// Throws a usage error for any other.
const Figure& figure_of(std::string_view benchmark);

}  // namespace rdmascope::mesh
