#pragma once

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::connect {

/// Connection set-up and tear-down, step by step.
extern const Benchmark kBenchmark;

void run_client(Session& session);
void run_server(Session& session);

}  // namespace rdmascope::benchmarks::connect
