#pragma once

#include "datapath/joined_qps.h"
#include "run/session.h"

namespace rdmascope::traffic {

/// Warns of what this workload's figures hold that a reader might not expect.
void warn_about_workload(Session& session, const datapath::Workload& work,
                         const datapath::JoinedQps& joined);

/// Warns if a paced run fell short of --rate, having `sent` so many to each peer.
void warn_about_pace(Session& session, const datapath::Workload& work, uint64_t sent,
                     uint64_t elapsed_ns);

/// A fault of the data path gains the counters that moved and the device's asynchronous events.
/// For any other, such as the peer's, those events become a warning.
Fault with_evidence(Fault fault, Session& session, ibv_context& context);

}  // namespace rdmascope::traffic
