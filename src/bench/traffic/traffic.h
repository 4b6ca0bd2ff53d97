#pragma once

#include "bench/benchmark.h"

namespace rdmascope::bench::traffic {

extern const Benchmark kLatency;
extern const Benchmark kBandwidth;
extern const Benchmark kCheck;

}  // namespace rdmascope::bench::traffic
