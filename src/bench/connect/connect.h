#pragma once

#include "bench/benchmark.h"

namespace rdmascope::bench::connect {

/// Connection set-up and tear-down, step by step.
extern const Benchmark kBenchmark;

}  // namespace rdmascope::bench::connect
