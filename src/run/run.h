#pragma once

#include "host/watchdog.h"
#include "run/benchmark.h"

// One run, between a client and its servers:
//
//     client: run {benchmark, parameters}      server: accepted
//     ... the benchmark's own messages; abort, from an end that fails ...
//     client: done                             server: done {result, host}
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
host::Watchdog refuse_if_stuck(control::Channel& channel, Duration timeout,
                               const Interrupt& interrupt, std::string side);

/// A server's interruption as its client reports it: a failure, since the signal was not its own.
Fault stopped_server_fault(Fault interruption);

struct ServerSettings {
  /// The server's own values for the options that are local to a host: device, cpus and so on.
  Json local_parameters = Json::object();
  /// Optional: throws to refuse a run.
  std::function<void(const Needs&)> admit;
  /// As in Peer.
  std::function<bool(const host::Address&)> may_reach;
  /// Those that a client may ask for.
  BenchmarkList benchmarks;
};

/// Serves the run that `request`, a message of type "run", asks for, and gives this end's result.
/// It does not throw.
result::Result run_as_server(control::Channel& client, const Json& request,
                             const ServerSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope
