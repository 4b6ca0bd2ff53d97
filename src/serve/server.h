#pragma once

#include <map>

#include "benchmarks/list.h"
#include "control/listener.h"
#include "run/run.h"
#include "serve/handover.h"

namespace rdmascope::serve {

/// Serves a request that is not a run, in the session's process and under the same time limit.
/// The session ends with it. It throws to refuse, and the client is told why.
using Handler = std::function<void(control::Channel& client, const Json& request,
                                   const ServerSettings&, Handover&, const Interrupt&)>;

struct Config {
  Limits limits;
  control::Token token;
  /// How long a handshake may take, and how long an overdue session has to end by itself.
  Duration timeout = 10s;
  /// Take no more clients once one that asked for something has left.
  bool once = false;
  /// These three as in ServerSettings.
  Json local_parameters = Json::object();
  std::function<bool(const host::Address&)> may_reach;
  BenchmarkList benchmarks = benchmarks::all();
  /// By the type of the request.
  std::map<std::string, Handler> handlers;
  /// Both are called in the sessions' processes too.
  std::function<void(const std::string& line)> log = [](const std::string& /*line*/) {};
  std::function<void(const Fault& fault)> log_fault = [](const Fault& /*fault*/) {};
};

/// Serves each client in a process of its own, so call it before opening a device or starting a
/// thread. Under `once` it returns whether every run went well. On a signal it lets the sessions
/// report, and throws.
bool serve(Descriptor listener, const Config& config, const Interrupt& interrupt);

/// All that a session's process does: it ends the handshake and serves the requests until the
/// client leaves. Gives whether they all went well.
bool serve_client(control::AcceptedClient client, const Config& config,
                  const UsageTable& usage_table, Usage& usage, Handover handover);

}  // namespace rdmascope::serve
