#pragma once

#include "host/watchdog.h"
#include "run/benchmark.h"

// One run, between a client and its servers:
//
//     client: run {benchmark, parameters}      server: accepted
//     ... the choice of ports, if both can make one: see port_choice.h ...
//     ... the benchmark's own messages; abort, from an end that fails ...
//     client: done {status, reason}            server: done {result, host}
//
// The channel is then ready for another run, unless it has a failure().
namespace rdmascope {

struct Outcome {
  result::Result result;
  std::vector<Json> hosts;
  /// No later point could be measured.
  bool ends_job = false;
};

/// Measures one point. It does not throw: what went wrong is in the result.
Outcome run_as_client(const Benchmark& benchmark, const Json& parameters,
                      const std::vector<control::Channel*>& servers, RunContext context);

/// Heartbeats show only that a process lives, not that its calls return. So one that works for
/// another keeps this, which tells that other of a call that is stuck, and ends the process.
std::unique_ptr<host::Watchdog> refuse_if_stuck(control::Channel& channel, Duration timeout,
                                                const Interrupt& interrupt, std::string side);

/// A server's interruption as its client reports it: a failure, since the signal was not its own.
Fault stopped_server_fault(Fault interruption);

struct ProbeFindings;

struct ServerSettings {
  /// The server's own values for the options that are local to a host: device, cpus and so on.
  Json local_parameters = Json::object();
  /// Optional: throws to refuse a run.
  std::function<void(const Needs&)> admit;
  /// As in Peer.
  std::function<bool(const host::Address&)> may_reach;
  /// Those that a client may ask for.
  BenchmarkList benchmarks;
  /// Optional: what this client's probes have shown, kept so that a sweep makes them once.
  ProbeFindings* findings = nullptr;
  /// As in RunContext.
  const ChosenPorts* flow_ports = nullptr;
};

struct ServedRun {
  /// This end's.
  result::Result result;
  /// How the client's half went, as far as it has said, and its first error.
  result::Status client_status = result::Status::ok;
  std::string client_reason;
};

/// Serves the run that `request`, a message of type "run", asks for. It does not throw.
ServedRun run_as_server(control::Channel& client, const Json& request,
                        const ServerSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope
