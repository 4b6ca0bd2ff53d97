#pragma once

#include "flow/session.h"

namespace rdmascope::traffic {

/// A fault of the data path gains the device's asynchronous events.
/// For any other, such as the peer's, those events become a warning.
Fault with_evidence(Fault fault, Session& session, ibv_context& context);

}  // namespace rdmascope::traffic
