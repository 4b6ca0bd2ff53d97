#pragma once

#include "bench/session.h"

namespace rdmascope::bench::connect {

void run_server(Session& session);

}  // namespace rdmascope::bench::connect
