#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::latency {

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::latency
