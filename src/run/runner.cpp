#include "run/runner.h"

#include "run/port_process.h"

namespace rdmascope {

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
               const BenchmarkList& served_locally, const BenchmarkList& on_several_ports)
    : interrupt_(invocation.interrupt),
      if_stuck_(std::move(if_stuck)),
      launch_(options::from_settings<LaunchOptions>(invocation.settings)),
      document_(result::start_document(invocation.command_line)) {
  Clock::calibrate();
  if (!on_several_ports.empty()) forks_.emplace(port_process_work(on_several_ports), interrupt_);
  if (!served_locally.empty()) local_server_.emplace(served_locally);
}

host::Watchdog Runner::watch_over(const Job& job, const Json& point, uint64_t repetition) {
  return publish_if_stuck(timeout_of(point), interrupt_,
                          {.benchmark = std::string(job.benchmark->name),
                           .parameters = point,
                           .repetition = repetition},
                          document_, if_stuck_);
}

bool Runner::run_on_one_port(const Job& job, Servers& servers, uint32_t repetitions,
                             const PointSink& sink) {
  const auto measure = [&](const Json& point, uint64_t repetition) {
    const host::Watchdog watchdog = watch_over(job, point, repetition);
    return servers.measure(*job.benchmark, point, {interrupt_, progress_});
  };
  return repeat_points(job.points, repetitions, measure, sink);
}

Servers Runner::launch_servers(const std::vector<std::string>& peers, uint16_t port,
                               Duration timeout) {
  std::vector<LaunchTarget> targets;
  targets.reserve(peers.size());
  for (const std::string& peer : peers) targets.push_back(parse_launch_target(peer, port));
  progress_.begin("starting the servers");
  const LaunchedServers& launched =
      launched_.try_emplace(peers, launch_, targets, Json::object(), timeout, interrupt_)
          .first->second;
  std::vector<host::HostAndPort> names;
  for (const auto& [address, failure] : launched.starts()) {
    if (failure) throw Error(*failure);
    names.push_back(address);
  }
  return {std::move(names), launched.token(), nullptr};
}

bool Runner::run(const Job& job, const std::vector<std::string>& peers, const RunOptions& options,
                 PortUse use) {
  std::optional<Servers> servers;
  if (launch_.launch.empty() || peers.empty()) {
    control::Token token = control::read_token(options.token_file, interrupt_);
    std::vector<host::HostAndPort> names;
    names.reserve(peers.size());
    for (const std::string& peer : peers) names.push_back(host::parse_peer(peer, options.port));
    servers.emplace(std::move(names), std::move(token), local_server_ ? &*local_server_ : nullptr);
  } else {
    try {
      servers.emplace(launch_servers(peers, options.port, timeout_of(job.points.front())));
    } catch (const Error& error) {
      if (error.fault().kind == FaultKind::usage) throw;
      collect_into(document_)(never_started(*job.benchmark, job.points.front(), error.fault()));
      return false;
    }
  }
  if (use != PortUse::best) return run_on_ports(job, *servers, options.repeat, use);
  return run_on_one_port(job, *servers, options.repeat, point_sink());
}

}  // namespace rdmascope
