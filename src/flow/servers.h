#pragma once

#include "flow/benchmark.h"
#include "flow/progress.h"
#include "flow/run.h"
#include "flow/session.h"
#include "host/process.h"
#include "wire/channel.h"
#include "wire/token.h"

namespace rdmascope {

/// The server that a command without a PEER runs against: a child, reached over a socket pair.
/// Make it before opening a device or starting a thread.
class LocalServer {
 public:
  explicit LocalServer(const BenchmarkList& benchmarks);
  ~LocalServer();

  /// Ready for a run with these parameters, on the same port as the client.
  wire::Channel& channel_for(const Json& parameters, Duration timeout, const Stop& stop);

 private:
  std::pair<Descriptor, Descriptor> ends_;  // this process's, and the child's
  host::Child process_;
  std::unique_ptr<wire::Channel> channel_;
};

/// The servers of one job, and the channels to them, which open on first use and then stay open.
class Servers {
 public:
  /// Without `names`, a benchmark of two ends runs against `local`, which may otherwise be null.
  Servers(std::vector<host::HostAndPort> names, wire::Token token, LocalServer* local)
      : names_(std::move(names)), token_(std::move(token)), local_(local) {}

  const std::vector<host::HostAndPort>& names() const { return names_; }
  const wire::Token& token() const { return token_; }
  /// Ready for a run of `point`. Throws if one cannot be reached.
  std::vector<wire::Channel*> channels_for(const Benchmark& benchmark, const Json& point,
                                           const Interrupt& interrupt, Progress& progress,
                                           std::optional<Duration> dial_time = {});
  /// It does not throw: what went wrong is in the result.
  RunResult measure(const Benchmark& benchmark, const Json& point, RunContext context);

 private:
  RunResult attempt(const Benchmark& benchmark, const Json& point, RunContext context,
                    bool follows_failure);

  std::vector<host::HostAndPort> names_;
  wire::Token token_;
  LocalServer* local_;
  std::vector<std::unique_ptr<wire::Channel>> channels_;
};

}  // namespace rdmascope
