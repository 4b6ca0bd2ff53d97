#pragma once

#include "datapath/loops/pass_counts.h"
#include "flow/session.h"

namespace rdmascope::benchmarks::bandwidth {

/// What each entry of a mix, each peer and each flow label carried, where the run has several.
void report_shares(Session& session, const datapath::Workload& work, const datapath::Totals& totals,
                   double message_bytes);

}  // namespace rdmascope::benchmarks::bandwidth
