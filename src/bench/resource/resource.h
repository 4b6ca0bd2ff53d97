#pragma once

#include "bench/benchmark.h"

namespace rdmascope::bench::resource {

/// What verbs objects cost to create and to destroy.
extern const Benchmark kBenchmark;

}  // namespace rdmascope::bench::resource
