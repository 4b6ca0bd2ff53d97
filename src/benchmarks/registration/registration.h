#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::registration {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::registration
