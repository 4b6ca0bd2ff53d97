#pragma once

#include "options/command.h"
#include "run/benchmark.h"

namespace rdmascope::app {

Command benchmark_command(const Benchmark& benchmark);

}  // namespace rdmascope::app
