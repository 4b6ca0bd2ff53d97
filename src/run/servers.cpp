#include "run/servers.h"

#include <algorithm>

#include "diagnosis/explain.h"
#include "host/facts.h"
#include "run/long_run.h"

namespace rdmascope {
namespace {

// Each later point would wait out the same timeout.
bool ends_job(const Fault& fault) {
  return fault.kind == FaultKind::interrupted || fault.is_fatal || fault.is_own_timeout();
}

}  // namespace

Outcome never_started(const Benchmark& benchmark, const Json& point, Fault fault) {
  Outcome outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = point},
                  .ends_job = ends_job(fault)};
  fault.side = "client";
  outcome.result.add_error(diagnosis::explain(std::move(fault)));
  outcome.hosts.push_back(host::facts_as("client"));
  return outcome;
}

std::vector<control::Channel*> Servers::channels_for(const Benchmark& benchmark, const Json& point,
                                                     const Interrupt& interrupt, Progress& progress,
                                                     std::optional<Duration> dial_time) {
  const Stop stop(interrupt);
  stop.check();
  const Duration timeout = timeout_of(point);
  std::vector<control::Channel*> channels;
  for (size_t index = 0; index < names_.size(); ++index) {
    if (index == channels_.size()) {
      progress.begin("waiting for " + names_[index].text());
      channels_.push_back(control::open_channel(names_[index], token_, timeout, stop, dial_time));
    }
    channels.push_back(channels_[index].get());
  }
  if (channels.empty() && benchmark.peers != PeerCount::none && local_ != nullptr) {
    channels.push_back(&local_->channel_for(point, timeout, stop));
  }
  return channels;
}

Outcome Servers::measure(const Benchmark& benchmark, const Json& point, RunContext context) {
  return measure_long_run(benchmark, point, std::move(context),
                          std::bind_front(&Servers::attempt, this, std::cref(benchmark)));
}

Outcome Servers::attempt(const Benchmark& benchmark, const Json& point, RunContext context,
                         bool follows_failure) {
  try {
    if (follows_failure) channels_.clear();
    const auto channels = channels_for(benchmark, point, context.interrupt, context.progress,
                                       follows_failure ? std::optional(kRedialTime) : std::nullopt);
    context.progress.begin(std::string(benchmark.name));
    Outcome outcome = run_as_client(benchmark, point, channels, std::move(context));
    outcome.ends_job = std::ranges::any_of(outcome.result.errors, ends_job);
    return outcome;
  } catch (const std::exception&) {
    return never_started(benchmark, point, control_fault(current_fault()));
  }
}

}  // namespace rdmascope
