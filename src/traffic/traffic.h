#pragma once

#include "run/benchmark.h"

namespace rdmascope::traffic {

extern const Benchmark kLatency;
extern const Benchmark kBandwidth;
extern const Benchmark kCheck;

}  // namespace rdmascope::traffic
