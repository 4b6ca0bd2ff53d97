#pragma once

#include "control/listener.h"
#include "mesh/allow_list.h"
#include "mesh/launcher.h"
#include "run/run.h"

// What the root says to a member's agent, and what that answers:
//
//     mesh {revision, devices, needs_device}    offer {revision, host, boot_id, survey | fault}
//     open {ports, path, probes, place}         opened {ports, port, key, needs_proof, warnings}
//     point {benchmark, parameters, figures}
//       probe {secret, pairs}                   probed {findings}, unless there are no pairs
//       round {flows}                           ready {failures}, once all are set up
//       go {is_called_off}                      started; if called off, the round ends here
//       collect                                 report {flows, total}, once all have ended
//     count                                     counters
//     bye
//
// After an abort the agent sends the report of what it has so far.
namespace rdmascope::mesh {

/// Of those messages. The first release sent none.
constexpr uint32_t kRevision = 2;

/// Where the clients of the flows that a member serves come from.
struct FlowSource {
  /// 0 for the port at which the root has reached it.
  uint16_t port = 0;
  /// Nothing if none came by the deadline. Throws when the stop is requested.
  std::function<std::optional<control::AcceptedClient>(Deadline, const Stop&)> next;
};

struct AgentSettings {
  /// Its local options and its limits hold for all its flows, at either end.
  ServerSettings server;
  control::Token token;
  AllowList allowed;
  /// Its clients ask for `key`. `place` counts the members of its host before this one.
  std::function<FlowSource(uint64_t key, uint32_t place)> open_flow_source;
};

/// Runs and serves the flows that the root orders, until the root says bye. `request` is the root's
/// first message. Throws, having told the root why, if it cannot go on.
void serve_root(control::Channel& root, const Json& request, const AgentSettings& settings,
                const Interrupt& interrupt);

/// How a rank finds its root.
struct RootAddress {
  host::HostAndPort name;
  Duration start_timeout{};
  Duration timeout{};
};

/// One rank of a launched job. `settings` needs no flow source. Throws if it cannot reach the root,
/// or loses it.
void run_rank(const Place& place, const RootAddress& root, AgentSettings settings,
              const Interrupt& interrupt);

}  // namespace rdmascope::mesh
