#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::bandwidth {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::bandwidth
