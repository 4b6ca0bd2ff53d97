#include "run/runner.h"

#include <algorithm>

#include "diagnosis/explain.h"
#include "host/facts.h"

namespace rdmascope {
namespace {

Outcome never_started(const Benchmark& benchmark, const Json& point, Fault fault) {
  Outcome outcome{.result = {.benchmark = std::string(benchmark.name), .parameters = point}};
  fault.side = "client";
  outcome.result.add_error(diagnosis::explain(control_fault(std::move(fault))));
  outcome.hosts.push_back(host::facts_as("client"));
  return outcome;
}

// Each later point would wait out the same timeout.
bool ends_job(const Fault& fault) {
  return fault.kind == FaultKind::interrupted || fault.is_fatal || fault.is_own_timeout();
}

}  // namespace

bool repeat_points(const std::vector<Json>& points, uint32_t repetitions,
                   const MeasurePoint& measure, const PointSink& sink) {
  Deadline to_measure_something = Deadline::after(timeout_of(points.front()));
  for (uint64_t repetition = 0; repetition < repetitions; ++repetition) {
    bool has_measured = false;
    for (const Json& point : points) {
      Outcome outcome = measure(point, repetition);
      outcome.result.repetition = repetition;
      has_measured |=
          outcome.result.status != result::Status::failed || outcome.result.elapsed_ns != 0;
      const bool ends_job = outcome.ends_job;
      sink(std::move(outcome));
      if (ends_job) return false;
    }
    if (has_measured) {
      to_measure_something.renew();
    } else if (to_measure_something.expired()) {
      break;
    }
  }
  return true;
}

Runner::Runner(const Invocation& invocation, DocumentSink if_stuck,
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
  const auto measure_point = [&](const Json& point, uint64_t repetition) {
    Outcome outcome = measure(*job.benchmark, point, repetition, servers);
    outcome.ends_job = std::ranges::any_of(outcome.result.errors, ends_job);
    return outcome;
  };
  return repeat_points(job.points, options.repeat, measure_point, collect_into(document_));
}

}  // namespace rdmascope
