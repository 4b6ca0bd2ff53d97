#pragma once

#include <string>
#include <vector>

#include "mesh/flow_bounds.h"
#include "run/benchmark.h"

namespace rdmascope::app {

/// From the lines of --expect. Throws a usage error.
std::vector<mesh::FlowBound> read_flow_bounds(const std::string& lines, const Benchmark& benchmark);

/// Gives the document the checks and the verdict of its results' expectations, as a plan would.
/// It takes the exit code of the results alone, and gives the one with the expectations.
int check_flow_bounds(result::Document& document, int exit_code, const Interrupt& interrupt);

}  // namespace rdmascope::app
