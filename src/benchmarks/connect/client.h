#pragma once

#include "benchmarks/connect/options.h"
#include "run/benchmark.h"

namespace rdmascope::benchmarks::connect {

void run_client(Session& session);

/// Each point would write over the last one's trace.
void refuse_traced_sweep(Job& job);

}  // namespace rdmascope::benchmarks::connect
