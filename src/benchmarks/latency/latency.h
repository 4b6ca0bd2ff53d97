#pragma once

#include "run/benchmark.h"

namespace rdmascope::benchmarks::latency {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::latency
