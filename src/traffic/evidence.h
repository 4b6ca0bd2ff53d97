#pragma once

#include "datapath/pattern.h"
#include "run/session.h"

namespace rdmascope::traffic {

/// A fault of the data path gains the counters that moved and the device's asynchronous events.
/// For any other, such as the peer's, those events become a warning.
Fault with_evidence(Fault fault, Session& session, ibv_context& context);

/// Adds what this end has checked to the result, and any damage as an error.
void report_verification(const datapath::Verifier& verifier, Session& session);

}  // namespace rdmascope::traffic
