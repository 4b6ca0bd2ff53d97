#include "rounds/port_cluster.h"

#include <fmt/ranges.h>

#include "agent/round.h"
#include "catalog/naming.h"
#include "diagnosis/explain.h"
#include "flow/monitor.h"
#include "judge/findings.h"
#include "result/result.h"
#include "rounds/schedule.h"
#include "wire/socket.h"

namespace rdmascope {
namespace {

constexpr double kFullOverlap = 0.9;
/// Reruns must be several to tell a slow port from noise, and so are short.
constexpr Duration kLongestRerun = 1s;
/// However short --timeout is, a busy host must not make a port's process look stopped.
constexpr Duration kShortestAgentSilence = 2s;

Flow flow_of(size_t pair) {
  return {static_cast<uint32_t>(2 * pair), static_cast<uint32_t>(2 * pair + 1)};
}

/// Empty if it never opened.
host::PortFacts client_port_of(const RunResult& run) {
  return run.hosts.empty() ? host::PortFacts()
                           : run.hosts.front().device.value_or(host::PortFacts());
}

result::PortResult port_result_of(const PortPair& pair, const RunResult& run) {
  const std::string own = pair.peer_device.empty() ? pair.device : pair.peer_device;
  return {pair.device, decode<PathInForce>(run.result.parameters).peer_device.value_or(own),
          client_port_of(run).link_bits_per_second, run.result};
}

using verbs::names_each_port;

bool is_of_another_namespace(const verbs::Port& port) {
  const bool needs_interface = port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  return port.gids.empty() && (port.is_active() || (needs_interface && port.interface.empty()));
}

PortList list_own_ports(const Benchmark& benchmark, const std::string& list) {
  PortList found;
  for (const verbs::Port& port : verbs::survey_ports(list)) {
    // A benchmark of one end says nothing about a link.
    const bool is_moot =
        is_of_another_namespace(port) || (!port.is_active() && benchmark.peers == PeerCount::none);
    if (is_moot && !names_each_port(list)) continue;
    found.pairs.push_back({port.name()});
    if (port.is_active() || names_each_port(list)) continue;
    found.warnings.push_back(port.name() + " is down; if it is not in use, give --device ^" +
                             port.name());
  }
  return found;
}

void add_figures(const result::Declaration& declared, std::span<const RunResult> runs,
                 Result& total) {
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  uint64_t shortest = UINT64_MAX;
  bool paused_long = false;
  for (const RunResult& run : runs) {
    Result part = run.result;
    if (part.status == Status::failed || part.elapsed_ns == 0) {
      part.elapsed_ns = 0;
      drop_rates(part, declared);
    } else {
      const uint64_t end = std::max(run.span.end_ns, run.span.start_ns + part.elapsed_ns);
      // It was at work beside the others all that time, though its clock was not.
      if (run.span.has_pauses) part.elapsed_ns = end - run.span.start_ns;
      paused_long |= static_cast<double>(run.result.elapsed_ns) <
                     kFullOverlap * static_cast<double>(part.elapsed_ns);
      first = std::min(first, run.span.start_ns);
      last = std::max(last, end);
      shortest = std::min(shortest, part.elapsed_ns);
    }
    merge(total, part, declared, result::Timing::at_once);
  }
  if (last == 0) return;
  stretch(total, last - first, declared);

  const auto is_its_rate = [&](const Metric* one) {
    return one->merge == Merge::rate && total.has(*one);
  };
  if (std::ranges::none_of(declared.metrics, is_its_rate)) return;
  const double filled = static_cast<double>(shortest) / static_cast<double>(total.elapsed_ns);
  if (filled <= 0.5) drop_rates(total, declared);
  if (filled < kFullOverlap) {
    total.warn(fmt::format(
        "one port's window filled only {:.0f}% of the time that all took, so {}; give a longer "
        "--duration, and no --iterations",
        100 * filled,
        filled > 0.5 ? "the total is less than they can carry at once" : "there is no total rate"));
  } else if (paused_long) {
    total.warn(
        "each port stopped its clock at moments of its own, so the total is the sum of their rates "
        "and may be more than they can carry at once; for that, leave out --verify, --churn and "
        "--load");
  }
}

// What holds for only some of the ports goes under their names.
void add_problems(const std::string& device, const Result& own, std::span<const RunResult> all,
                  Result& total) {
  for (const std::string& warning : own.warnings) {
    const bool is_general = std::ranges::all_of(all, [&](const RunResult& other) {
      return other.result.elapsed_ns == 0 || std::ranges::count(other.result.warnings, warning) > 0;
    });
    const bool is_named = warning.starts_with(device.substr(0, device.find(':')) + ' ');
    total.warn(is_general || is_named ? warning : fmt::format("{}: {}", device, warning));
  }
  for (Fault fault : own.errors) {
    if (fault.kind == FaultKind::interrupted && total.status == Status::interrupted) continue;
    if (fault.kind != FaultKind::interrupted) fault.message = device + ": " + fault.message;
    total.add_error(std::move(fault));
  }
}

Json parameters_of_all(const Json& point, std::span<const RunResult> ports) {
  const auto good =
      std::ranges::find(ports, Status::ok, [](const auto& port) { return port.result.status; });
  Json parameters = (good == ports.end() ? ports.front() : *good).result.parameters;
  for (const char* own : {"device", "peer_device", "gid_index", "cpus"}) {
    parameters.erase(own);
    if (point.contains(own)) parameters[own] = point[own];
  }
  parameters["ports"] = ports.size();
  return parameters;
}

Member start_agent(const host::ForkServer& forks, const agent::PortAgentOrder& order,
                   const std::string& device, Progress& progress) {
  auto [own, its] = wire::socket_pair();
  forks.start(its, encode(order).dump(-1, ' ', false, Json::error_handler_t::replace));
  Member member{.host = "the process for " + device};
  member.channel = std::make_unique<wire::Channel>(std::move(own), member.host, order.timeout,
                                                   wire::kResultLimits, Interrupt::never());
  member.channel->on_aside([&progress](const wire::Message& aside) {
    auto notice = aside.as<Notice>();
    notice.is_of_several_ports = true;
    progress.announce(notice);
  });
  return member;
}

}  // namespace

PortList list_ports(const Benchmark& benchmark, const Json& point, Servers& servers,
                    const Interrupt& interrupt, Progress& progress) {
  const std::string devices = options::from_json<CommonOptions>(point).port.device;
  if (servers.names().empty()) return list_own_ports(benchmark, devices);
  wire::Channel& server = *servers.channels_for(benchmark, point, interrupt, progress).front();
  progress.begin("finding the ports that reach each other");
  const Stop stop(interrupt);
  server.send(ListPairs{options::to_json(options::from_json<verbs::PathOptions>(point))});
  PortPairs found =
      pair_ports_with(server, port_source(server, Side::client, point, stop), point, stop);
  if (names_each_port(devices)) found.faulty.merge(found.unused);
  PortList list{std::move(found.pairs)};
  for (const auto& [device, reason] : found.unused)
    list.warnings.push_back(fmt::format("{} was not measured: {}", device, reason));
  for (const auto& [device, reason] : found.faulty) {
    list.errors.push_back(
        {.message = fmt::format("{} was not measured: {}", device, reason),
         .remedy = fmt::format(
             "see rdmascope doctor PEER --device {}; if it is not in use, {}", device,
             names_each_port(devices) ? "leave it out of --device" : "give --device ^" + device),
         .step = std::string(benchmark.name),
         .side = "client"});
  }
  // mlx5_2 before mlx5_10.
  std::ranges::sort(list.pairs, {},
                    [](const auto& port) { return std::pair(port.device.size(), port.device); });
  return list;
}

RunResult total_of_ports(const Benchmark& benchmark, const Json& point,
                         std::span<const PortPair> pairs, std::span<const RunResult> runs) {
  RunResult all{.result = {.benchmark = std::string(benchmark.name),
                           .parameters = parameters_of_all(point, runs)},
                .ends_job = std::ranges::all_of(runs, &RunResult::ends_job)};
  Result& total = all.result;
  bool has_failure = false;
  for (size_t pair = 0; pair < pairs.size(); ++pair) {
    std::ranges::copy(runs[pair].hosts, std::back_inserter(all.hosts));
    total.details.ports.push_back(port_result_of(pairs[pair], runs[pair]));
    add_problems(pairs[pair].device, runs[pair].result, runs, total);
    has_failure |= runs[pair].result.status == Status::failed;
  }
  add_figures(*benchmark.declared, runs, total);
  // One port that lacks something must not hide another's failure.
  if (has_failure && total.status != Status::interrupted) total.status = Status::failed;
  return all;
}

PortCluster::PortCluster(const Benchmark& benchmark, Servers& servers, std::vector<PortPair> pairs,
                         bool lists_ports, const host::ForkServer* forks, Duration timeout,
                         Progress& progress, const Interrupt& interrupt)
    : benchmark_(benchmark),
      pairs_(std::move(pairs)),
      lists_ports_(lists_ports),
      progress_(progress),
      agents_(members_, progress, interrupt) {
  // Nothing says which pairs share a host or a cable, so each is a link of its own.
  std::vector<uint32_t> hosts(2 * pairs_.size());
  std::iota(hosts.begin(), hosts.end(), 0U);
  course_ = {.agents = &agents_,
             .layout = judge::Layout(hosts),
             .rails = {.island_of = std::vector<uint32_t>(hosts.size())},
             .options = {.pattern = Pattern::fan_out},
             .is_of_ports = true,
             .time_to_report = 3s};
  for (uint32_t& endpoint : hosts) endpoint /= 2;
  course_.layout.map = fabric::Map(course_.layout.rail_of = hosts);
  if (forks == nullptr)
    course_.run_here = [&] {
      return servers.measure(benchmark, point_of(0), {interrupt, progress});
    };
  const std::string& secret = servers.token().secret;
  agent::PortAgentOrder order{.benchmark = std::string(benchmark.name),
                              .peers = servers.names(),
                              .token = {secret.begin(), secret.end()},
                              .timeout = std::max(timeout, kShortestAgentSilence)};
  for (const auto& [own, peers, cpus, pins_threads] : pairs_) {
    order.devices.push_back(verbs::parse_device(own).device);
    order.peer_devices.push_back(verbs::parse_device(peers.empty() ? own : peers).device);
  }
  for (uint32_t pair = 0; const PortPair& port : pairs_) {
    course_.rails.rails.push_back({flow_of(pair).from, flow_of(pair).to});
    course_.agent_of.insert(course_.agent_of.end(), 2, pair++);
    if (forks == nullptr) continue;
    order.cpus = port.pins_threads ? host::CpuList() : port.cpus;
    members_.push_back(start_agent(*forks, order, port.device, progress));
  }
}

void PortCluster::begin(const Json& point) {
  point_ = point;
  if (members_.empty()) return;
  progress_.begin(
      fmt::format("{} on {}", benchmark_.name,
                  pairs_.size() == 1 ? pairs_[0].device : format_count(pairs_.size(), "port")));
}

Json PortCluster::point_of(size_t pair) const {
  const PortPair& port = pairs_[pair];
  Json point = point_;
  if (!port.device.empty()) point["device"] = port.device;
  if (!port.peer_device.empty()) point["peer_device"] = port.peer_device;
  if (port.pins_threads) point["cpus"] = fmt::format("{}", fmt::join(port.cpus, ","));
  return point;
}

agent::FlowOrder PortCluster::order_for(const Trial& trial) const {
  agent::FlowOrder order;
  Json& point = order.parameters.emplace(point_of(trial.flow.from / 2));
  if (!trial.is_later()) return order;
  if (decode<LongRunOptions>(point).duration_ns > kLongestRerun)
    point["duration_ns"] = nanoseconds(kLongestRerun);
  point.erase("interval_ns");
  return order;
}

// Sound adapters agree closely in bandwidth, and less so in latency. Software varies with its CPU.
void PortCluster::end_first_runs(Tally& tally) {
  const result::Figure figure = flow_figure(*benchmark_.declared);
  double& factor = tally.evidence.rules.slow_factor.emplace(figure.is_time() ? 1.5 : 1.25);
  std::map<double, uint32_t> classes;
  for (const auto& [flow, run] : tally.kept) {
    const host::PortFacts port = client_port_of(run);
    if (port.software) factor = 2;
    course_.layout.speed_class_of[flow.from] =
        classes.emplace(port.link_bits_per_second, classes.size()).first->second;
  }
  // A benchmark that only passes or fails has no slow port.
  if (figure == result::Figure::of(result::kElapsed)) factor = std::numeric_limits<double>::max();
}

RunResult PortCluster::take_run_of(size_t pair, Tally& tally) {
  const auto kept = tally.kept.find(flow_of(pair));
  const std::optional<Fault> absence = members_.empty() ? std::nullopt : members_[pair].absence;
  RunResult run;
  if (kept != tally.kept.end()) {
    run = std::move(kept->second);
  } else if (final_errors_.contains(pair)) {
    run = {.result = {std::string(benchmark_.name), point_of(pair)}, .ends_job = true};
    for (const Fault& fault : final_errors_[pair]) run.result.add_error(fault);
  } else {
    run = never_started(benchmark_, point_of(pair),
                        absence.value_or(tally.failure.value_or(Fault())));
    run.ends_job = true;
  }
  for (Fault& fault : run.result.errors) {
    // An agent knows only that the root has stopped it.
    if (fault.kind == FaultKind::interrupted && tally.failure) fault.cause = tally.failure->cause;
  }
  if (run.ends_job && !members_.empty()) {
    final_errors_[pair] = run.result.errors;
    members_[pair].channel.reset();
    members_[pair].absence = run.result.errors.at(0);
  }
  return run;
}

RunResult PortCluster::conclude(Tally& tally) {
  for (size_t pair = 0; pair < members_.size(); ++pair) {
    const std::optional<Fault>& absence = members_[pair].absence;
    if (absence && tally.kept.contains(flow_of(pair)))
      tally.faults.emplace_back(flow_of(pair), *absence);
  }
  std::vector<RunResult> runs;
  for (size_t pair = 0; pair < pairs_.size(); ++pair) runs.push_back(take_run_of(pair, tally));
  if (runs.size() == 1) {
    if (lists_ports_) runs[0].result.details.ports = {port_result_of(pairs_[0], runs[0])};
    return std::move(runs[0]);
  }
  RunResult all = total_of_ports(benchmark_, point_, pairs_, runs);
  for (auto& [flow, fault] : tally.faults) {
    fault.message = pairs_[flow.from / 2].device + ": " + fault.message;
    all.result.add_error(fault);
  }
  if (tally.failure && all.result.status != Status::interrupted)
    all.result.add_error(diagnosis::explain(*tally.failure));
  all.ends_job |= tally.failure.has_value();
  judge::name_among_ports(tally.judgement, flow_figure(*benchmark_.declared), all.result);
  return all;
}

}  // namespace rdmascope
