#pragma once

#include "datapath/loops/pace.h"
#include "result/result.h"

namespace rdmascope::benchmarks::latency {

/// Says where `round_trips` include a wait for their turn, and where a wait is in no sample.
void report_backlog(result::Result& result, std::optional<uint64_t> rate,
                    const datapath::Backlog& backlog, const result::Step& round_trips);

}  // namespace rdmascope::benchmarks::latency
