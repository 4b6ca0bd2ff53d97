#pragma once

#include "run/session.h"

namespace rdmascope::benchmarks::connect {

void run_server(Session& session);

}  // namespace rdmascope::benchmarks::connect
