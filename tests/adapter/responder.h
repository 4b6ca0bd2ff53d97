#pragma once

#include "request.h"

namespace rdmascope::adapter {

/// Carries the request out at `responder`. Gives what a READ or an atomic brings back, which holds
/// until the next call, or nothing if no receive is posted. A NAK is a WorkError.
std::optional<Extents> respond(Qp& responder, const Qp& requester, const Request& request);

void flush_receives(Qp& qp);

}  // namespace rdmascope::adapter
