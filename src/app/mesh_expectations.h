#pragma once

#include <string>
#include <vector>

#include "app/plan/expectation.h"
#include "mesh/flow_bounds.h"
#include "run/benchmark.h"

namespace rdmascope::app {

mesh::FlowBound flow_bound_of(const plan::Expectation& expected);
/// How one point's flows met one bound, as an entry of a plan's checks. `point` tells the result
/// from the others of its sweep.
Json check_of_tally(const Json& tally, const result::Result& result, const std::string& point);

/// From the lines of --expect. Throws a usage error.
std::vector<mesh::FlowBound> read_flow_bounds(const std::string& lines, const Benchmark& benchmark);

/// Gives the document the checks and the verdict of its results' expectations, as a plan would.
/// It takes the exit code of the results alone, and gives the one with the expectations.
int check_flow_bounds(result::Document& document, int exit_code, const Interrupt& interrupt);

}  // namespace rdmascope::app
