#pragma once

#include "traffic/queues/fabric.h"

namespace rdmascope::traffic {

/// Warns of what this plan's figures hold that a reader might not expect.
void warn_about_plan(Session& session, const Plan& plan, const Fabric& fabric);

/// Warns if a paced run fell short of --rate, having `sent` so many to each peer.
void warn_about_pace(Session& session, const Plan& plan, uint64_t sent, uint64_t elapsed_ns);

}  // namespace rdmascope::traffic
