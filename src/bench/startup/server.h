#pragma once

#include "bench/session.h"

namespace rdmascope::bench::startup {

/// The server is warm throughout: only its QP is made on the client's clock, and a pooled one not.
void run_server(Session& session);

}  // namespace rdmascope::bench::startup
