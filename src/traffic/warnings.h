#pragma once

#include "flow/session.h"
#include "traffic/joined_qps.h"

namespace rdmascope::traffic {

/// A fault of the data path gains the device's asynchronous events.
/// For any other, such as the peer's, those events become a warning.
Fault with_evidence(Fault fault, Session& session, ibv_context& context);

/// Warns of what this workload's figures hold that a reader might not expect.
void warn_about_workload(Session& session, const datapath::Workload& work, const JoinedQps& joined);

/// Fails a paced run that fell short of --rate, having `sent` so many to each peer.
void check_pace(Session& session, const datapath::Workload& work, uint64_t sent,
                uint64_t elapsed_ns);

/// For a run that ended without having sent a message.
Fault nothing_due_fault(const datapath::Workload& work);

}  // namespace rdmascope::traffic
