#pragma once

#include <deque>

#include "datapath/loops/message_exchange.h"
#include "flow/benchmark.h"
#include "result/metric.h"

// A run of `check`:
//
//     both: port {...}                server: listener, for each shard
//     ... the connections ...         client: dialled {is_up}
//     ... the messages ...            server: exchanged {passed, messages, corrupt}
//     ... the disconnects ...         client: hung up

namespace rdmascope::benchmarks::check {

inline constexpr Metric kCorrupt{"corrupt", Unit::count, Merge::sum};

inline const result::Declaration kDeclared{
    .metrics = {&kCompleted, &kFailed, &kMessages, &kCorrupt},
    .mesh = result::MatrixCell{&result::kElapsed, "time"}};

using datapath::MessageExchange;

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::check
