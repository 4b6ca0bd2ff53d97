#pragma once

#include <pthread.h>

#include "agent/orders.h"
#include "flow/run.h"
#include "result/figure.h"

namespace rdmascope::agent {

// An agent's part in a round.

/// Runs the client of one flow. It calls `start_barrier` once it is set up.
using RunFlow = std::function<RunResult(const Interrupt&, std::function<void()> start_barrier)>;

/// Runs each flow on a thread, starts them together when the root says so, and reports on them.
/// Throws when `stop` is requested, having reported what there is.
void follow_round(wire::Channel& root, const std::vector<RunFlow>& flows, const Stop& stop,
                  const std::function<RoundReport(std::vector<RunResult>)>& report_of);

FlowReport report_of_flow(const result::Result& result, const result::Declaration& declared,
                          const std::vector<result::Figure>& asked_for = {});

/// As top and perf show it.
inline void name_flow_thread() { pthread_setname_np(pthread_self(), "mesh flow"); }

/// What the agent of one pair of ports is started with. It is a process, so that a port whose
/// driver hangs ends no other.
struct PortAgentOrder {
  std::string benchmark;
  /// It and its local server stay on these; none for any.
  host::CpuList cpus;
  /// Without any it forks a local server.
  std::vector<host::HostAndPort> peers;
  std::vector<uint8_t> token;
  Duration timeout{};
  /// As in RunContext.
  std::vector<std::string> devices;
  std::vector<std::string> peer_devices;
  FIELDS(benchmark, cpus, peers, token, timeout, devices, peer_devices)
};

/// All that such a process does. Its notices go to the root as asides.
int run_port_agent(Descriptor root, const PortAgentOrder& order);

}  // namespace rdmascope::agent
