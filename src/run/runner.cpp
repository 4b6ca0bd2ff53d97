#include "run/runner.h"

#include <algorithm>

#include "diagnosis/explain.h"
#include "host/facts.h"
#include "run/repeat_rule.h"
#include "run/result_sink.h"

namespace rdmascope {
namespace {

Outcome never_started(const Benchmark& benchmark, const Json& point, Fault fault) {
  Outcome outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = point}};
  fault.side = "client";
  fault.step = "control";
  outcome.result.add_error(diagnosis::explain(std::move(fault)));
  outcome.hosts.push_back(host::facts_as("client"));
  return outcome;
}

Duration timeout_of(const Json& point) { return options::from_json<CommonOptions>(point).timeout; }

// Each later point would wait out the same timeout.
bool ends_job(const Fault& fault) {
  return fault.kind == FaultKind::interrupted || fault.step == "control" ||
         fault.step == "device" || fault.error_number == ETIMEDOUT;
}

}  // namespace

struct Runner::Servers {
  std::vector<host::HostAndPort> names;
  control::Token token;
  std::vector<std::unique_ptr<control::Channel>> channels;
};

Runner::Runner(const Invocation& invocation, ResultSink if_stuck,
               const BenchmarkList& served_locally)
    : interrupt_(invocation.interrupt),
      if_stuck_(std::move(if_stuck)),
      document_(result::start_document(invocation.command_line)) {
  Clock::calibrate();
  if (!served_locally.empty()) local_server_.emplace(served_locally);
}

Outcome Runner::measure(const Benchmark& benchmark, const Json& point, uint64_t repetition,
                        Servers& servers) {
  std::vector<control::Channel*> channels;
  try {
    const Stop stop(interrupt_);
    stop.check();
    const Duration timeout = timeout_of(point);
    for (size_t index = 0; index < servers.names.size(); ++index) {
      if (index == servers.channels.size()) {
        progress_.begin("waiting for " + servers.names[index].text());
        servers.channels.push_back(
            control::open_channel(servers.names[index], servers.token, timeout, stop));
      }
      channels.push_back(servers.channels[index].get());
    }
    if (channels.empty() && benchmark.peers != PeerCount::none && local_server_) {
      channels.push_back(&local_server_->channel_for(point, timeout, stop));
    }
    progress_.begin(std::string(benchmark.name));
    const host::Watchdog watchdog = publish_if_stuck(
        timeout, interrupt_,
        {.benchmark = std::string(benchmark.name), .parameters = point, .repetition = repetition},
        document_, if_stuck_);
    return run_as_client(benchmark, point, channels, {interrupt_, progress_});
  } catch (const std::exception&) {
    return never_started(benchmark, point, current_fault());
  }
}

bool Runner::run(const Job& job, const std::vector<std::string>& peers, const RunOptions& options) {
  Servers servers{.token = control::read_token(options.token_file, interrupt_)};
  for (const std::string& peer : peers)
    servers.names.push_back(host::parse_peer(peer, options.port));
  RepeatRule repeat_rule(timeout_of(job.points.front()));
  for (uint64_t repetition = 0; repetition < options.repeat; ++repetition) {
    for (const Json& point : job.points) {
      Outcome outcome = measure(*job.benchmark, point, repetition, servers);
      outcome.result.repetition = repetition;
      for (const Json& host : outcome.hosts) document_.record_host(host);
      const result::Result& result = document_.results.emplace_back(std::move(outcome.result));
      if (std::ranges::any_of(result.errors, ends_job)) return false;
    }
    if (!repeat_rule.goes_on_after(std::span(document_.results).last(job.points.size()))) break;
  }
  return true;
}

}  // namespace rdmascope
