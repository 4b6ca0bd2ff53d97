#pragma once

#include "bench/benchmark.h"
#include "bench/connect/options.h"

namespace rdmascope::bench::connect {

void run_client(Session& session);

/// Each point would write over the last one's trace.
void refuse_traced_sweep(Job& job);

}  // namespace rdmascope::bench::connect
