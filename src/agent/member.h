#pragma once

#include "agent/member_flows.h"

namespace rdmascope::agent {

// A mesh's member.

/// Runs and serves the flows that the root orders, until the root says bye. `request` is the root's
/// first message. Throws, having told the root why, if it cannot go on.
void serve_root(wire::Channel& root, const AskForPorts& request, const MemberSettings& settings,
                const Interrupt& interrupt);

/// What is wrong with `usable` CPUs for that many ports; empty if nothing is.
std::string too_few_cpus_warning(size_t usable, size_t ports);

}  // namespace rdmascope::agent
