#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::resource {

/// What verbs objects cost to create and to destroy.
extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::resource
