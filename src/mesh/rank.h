#pragma once

#include "mesh/agent.h"
#include "mesh/launcher.h"

namespace rdmascope::mesh {

/// One rank of a launched job: serves the other ranks' flows, and runs its own as the root orders.
/// It forks, so call it before opening a device or starting a thread. Throws if it cannot reach
/// the root, or loses it.
void run_rank(const Place& place, const host::HostAndPort& root, Duration timeout,
              const AgentSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope::mesh
