#pragma once

#include "run/session.h"

namespace rdmascope::benchmarks::startup {

/// The server is warm throughout: only its QP is made on the client's clock, and a pooled one not.
void run_server(Session& session);

}  // namespace rdmascope::benchmarks::startup
