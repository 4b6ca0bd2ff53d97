#pragma once

#include "run/local_server.h"

namespace rdmascope {

/// The servers of one job, and the channels to them, which open on first use and then stay open.
class Servers {
 public:
  /// Without `names`, a benchmark of two ends runs against `local`, which may otherwise be null.
  Servers(std::vector<host::HostAndPort> names, control::Token token, LocalServer* local)
      : names_(std::move(names)), token_(std::move(token)), local_(local) {}

  const std::vector<host::HostAndPort>& names() const { return names_; }
  const control::Token& token() const { return token_; }
  /// Ready for a run of `point`. Throws if one cannot be reached.
  std::vector<control::Channel*> channels_for(const Benchmark& benchmark, const Json& point,
                                              const Interrupt& interrupt, Progress& progress,
                                              std::optional<Duration> dial_time = {});
  /// It does not throw: what went wrong is in the result.
  Outcome measure(const Benchmark& benchmark, const Json& point, RunContext context);

 private:
  Outcome attempt(const Benchmark& benchmark, const Json& point, RunContext context,
                  bool follows_failure);

  std::vector<host::HostAndPort> names_;
  control::Token token_;
  LocalServer* local_;
  std::vector<std::unique_ptr<control::Channel>> channels_;
};

/// A point that `fault` kept from starting.
Outcome never_started(const Benchmark& benchmark, const Json& point, Fault fault);

}  // namespace rdmascope
