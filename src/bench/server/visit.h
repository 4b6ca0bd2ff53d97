#pragma once

#include "bench/server/ledger.h"
#include "bench/server/server.h"
#include "control/lobby.h"

namespace rdmascope::bench::server {

/// All that a session's process does: it welcomes the guest and serves its requests until it
/// leaves. Gives whether they all went well.
bool serve_guest(control::Guest guest, const Config& config, const Ledger& ledger,
                 Account& account);

}  // namespace rdmascope::bench::server
