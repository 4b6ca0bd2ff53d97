#pragma once

#include "request.h"

/// Between the ports. As on a real fabric, nothing tells a sender that its packets go nowhere.
namespace rdmascope::adapter {

/// The QP that gets the request and, on RC, whose answer comes back. Null if there is none.
Qp* responder_of(const Qp& qp, const Request& request);

/// Takes the two cables for the request's bytes. Returns when it will have crossed them.
uint64_t schedule(const Qp& qp, const Request& request, uint64_t rung_at);

}  // namespace rdmascope::adapter
