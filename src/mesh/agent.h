#pragma once

#include "mesh/allow_list.h"
#include "mesh/launcher.h"
#include "run/run.h"

// What the root says to a member's agent, and what that answers:
//
//     mesh {devices, needs_device}           offer {host, boot_id, offers | fault}
//     point {benchmark, parameters, figures}
//       round {flows}                        ready, once all are set up
//       go                                   started
//       collect                              report {flows, total}, once all have ended
//     count                                  counters
//     bye
//
// After an abort the agent sends the report of what it has so far.
namespace rdmascope::mesh {

struct AgentSettings {
  /// Its local options and its limits hold for the flows that it starts, too.
  ServerSettings server;
  control::Token token;
  AllowList allowed;
};

/// Runs, as their client, the flows that the root orders, until the root says bye. `request` is the
/// root's first message. Throws, having told the root why, if it cannot go on.
void serve_root(control::Channel& root, const Json& request, const AgentSettings& settings,
                const Interrupt& interrupt);

/// One rank of a launched job: serves the other ranks' flows, and runs its own as the root orders.
/// It forks, so call it before opening a device or starting a thread. Throws if it cannot reach
/// the root, or loses it.
void run_rank(const Place& place, const host::HostAndPort& root, Duration timeout,
              const AgentSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope::mesh
