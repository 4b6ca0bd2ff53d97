#pragma once

#include "run/benchmark.h"

// What a run's client and its server both do.
namespace rdmascope {

/// Records the exception being handled, and stops the other ends.
void give_up(Session& session);

/// Skips what an aborted run left unread. A signal leaves the peer a second to answer.
std::optional<Json> await_done(control::Channel& channel, Duration longest,
                               const Interrupt& interrupt);

/// Throws, with the end to upgrade, unless `heard` from `peer` has this benchmark's revision.
void require_same_revision(const Benchmark& benchmark, const Json& heard, Side peer);

}  // namespace rdmascope
