#pragma once

#include "run/benchmark.h"

namespace rdmascope::benchmarks::registration {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::registration
