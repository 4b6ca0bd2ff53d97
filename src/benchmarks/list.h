#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks {

/// Each has a command, and can stand in a plan.
const BenchmarkList& all();

}  // namespace rdmascope::benchmarks
