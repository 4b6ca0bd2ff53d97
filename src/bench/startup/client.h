#pragma once

#include "bench/session.h"

namespace rdmascope::bench::startup {

void run_client(Session& session);

}  // namespace rdmascope::bench::startup
