#pragma once

#include "control/lobby.h"
#include "serve/ledger.h"
#include "serve/server.h"

namespace rdmascope::serve {

/// All that a session's process does: it welcomes the guest and serves its requests until it
/// leaves. Gives whether they all went well.
bool serve_guest(control::Guest guest, const Config& config, const Ledger& ledger,
                 Account& account);

}  // namespace rdmascope::serve
