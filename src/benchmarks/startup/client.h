#pragma once

#include "run/session.h"

namespace rdmascope::benchmarks::startup {

void run_client(Session& session);

}  // namespace rdmascope::benchmarks::startup
