#pragma once

#include "run/benchmark.h"

namespace rdmascope::benchmarks::connect {

/// Connection set-up and tear-down, step by step.
extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::connect
