#pragma once

#include "app/command.h"
#include "bench/benchmark.h"

namespace rdmascope::app {

Command benchmark_command(const bench::Benchmark& benchmark);

}  // namespace rdmascope::app
