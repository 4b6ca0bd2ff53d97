#pragma once

#include "flow/benchmark.h"
#include "host/watchdog.h"
#include "ports/pairing.h"
#include "result/result.h"

namespace rdmascope {

// One run, between a client and its servers:
//
//     client: StartRun         server: RunAccepted
//     ... the choice of ports, unless it needs none or is a mesh's flow: see ports/pairing.h ...
//     ... the benchmark's own messages; an Abort, from an end that fails ...
//     client: ClientDone       server: ServerDone
//
// The channel is then ready for another run, unless it has a failure().

struct StartRun {
  std::string benchmark;
  Json parameters = Json::object();
  std::string boot_id;
  uint32_t process = 0;
  /// All those of the server that the client is using at once.
  std::vector<std::string> devices;
  MESSAGE("run", benchmark, parameters, boot_id, process, devices)
};

/// How the client's half went, and its first error.
struct ClientDone {
  result::Status status = result::Status::ok;
  std::string reason;
  MESSAGE("done", status, reason)
};

/// What comes of one flow, or of all those of a point.
struct RunResult {
  result::Result result;
  std::vector<host::Facts> hosts;
  /// No later point could be measured.
  bool ends_job = false;
  MeasuredSpan span;
  /// Only its client knows these.
  ChosenPorts ports;
  SPARSE_FIELDS(result, hosts, ends_job, span)
};

/// Measures one point. It does not throw: what went wrong is in the result.
RunResult run_as_client(const Benchmark& benchmark, const Json& parameters,
                        const std::vector<wire::Channel*>& servers, RunContext context);

/// A point that `fault` kept from starting.
RunResult never_started(const Benchmark& benchmark, const Json& point, Fault fault);

/// Heartbeats show only that a process lives, not that its calls return. So one that works for
/// another keeps this, which tells that other of a call that is stuck, and ends the process.
std::unique_ptr<host::Watchdog> refuse_if_stuck(wire::Channel& channel, Duration timeout,
                                                const Interrupt& interrupt, std::string side);

/// A server's interruption as its client reports it: a failure, since the signal was not its own.
Fault stopped_server_fault(Fault interruption);

struct ServerSettings {
  /// The server's own values for the options that are local to a host: device, cpus and so on.
  Json local_parameters = Json::object();
  /// Optional: throws to refuse a run.
  std::function<void(const Needs&)> admit;
  MayReach may_reach;
  /// Those that a client may ask for.
  BenchmarkList benchmarks;
  /// Optional: what this client's probes have shown, kept so that a sweep makes them once.
  LastChoice* last_choice = nullptr;
  /// As in RunContext.
  const ChosenPorts* flow_ports = nullptr;
  /// Optional: notes that this client uses this port from now on. What it gives ends that, and
  /// tells whether another client has used the port meanwhile.
  std::function<std::function<bool()>(const std::string& client, const std::string& port)> occupy;
};

struct ServedRun {
  /// This end's.
  result::Result result;
  /// As far as it has said.
  ClientDone client;
};

/// It does not throw.
ServedRun run_as_server(wire::Channel& client, const StartRun& request,
                        const ServerSettings& settings, const Interrupt& interrupt);
/// Throws why it has no ports.
void serve_port_pairs(wire::Channel& client, const ListPairs& request,
                      const ServerSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope
