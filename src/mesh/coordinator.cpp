#include "mesh/coordinator.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fault_json.h"
#include "diagnosis/explain.h"
#include "mesh/later_looks.h"
#include "mesh/metrics.h"
#include "mesh/port_opening.h"
#include "mesh/screen.h"
#include "run/common_options.h"

namespace rdmascope::mesh {
namespace {

/// Reports hold histograms, so only this many are asked for at a time.
constexpr size_t kReportsInFlight = 32;
/// mpirun allows a second between its SIGTERM and its SIGKILL.
constexpr Duration kLastReportsTime = 600ms;

Fault too_few_endpoints(size_t endpoints) {
  return {.message = fmt::format("a mesh needs two endpoints, and has {}", endpoints),
          .cause = "there are no more ranks or hosts, or the others take no part",
          .remedy = "start more ranks, or list more hosts",
          .step = "mesh"};
}

Fault no_flows() {
  return {
      .message = "no two endpoints can reach each other",
      .cause =
          "their ports are of different link layers, or on networks that do not reach each other",
      .remedy =
          "run rdmascope doctor on one host with another as its PEER, or name other "
          "ports with --device",
      .step = "mesh"};
}

}  // namespace

bool Coordinator::can_go_on() const {
  const auto takes_part = [&](const MeshEndpoint& one) {
    return !membership_.members[one.member].absence;
  };
  return !stop_.requested() && std::ranges::count_if(membership_.endpoints, takes_part) >= 2;
}

RunProbes Coordinator::probe_runner() {
  return
      [this](const std::vector<Probe>& probes, Duration wait) { return probes_.run(probes, wait); };
}

void Coordinator::prepare(const Json& parameters) {
  stop_.check();
  timeout_ = timeout_of(parameters);
  Duration longest_wait = timeout_ / 2;
  if (!std::exchange(has_opened_ports_, true)) {
    progress_.begin("opening the ports");
    open_ports(membership_, channels_, parameters);
    for (uint32_t endpoint = 0; endpoint < membership_.endpoints.size(); ++endpoint) {
      const Offer& offer = membership_.offer_of(endpoint);
      ports_.push_back(
          {membership_.host_of[endpoint], offer.port.fabric, offer.subnet, offer.device()});
    }
  } else if (rails_.is_sound()) {
    return;
  } else {
    // What was cut off may be back, but a sweep must not wait long for it at each point.
    longest_wait = std::min<Duration>(longest_wait, 2 * rails_.probe_wait);
  }
  progress_.begin("finding the rails");
  rails_ = discover_rails(ports_, probe_runner(), longest_wait);
}

result::Result Coordinator::measure(const Benchmark& benchmark, const Json& parameters,
                                    const std::vector<FlowBound>& bounds) {
  std::optional<Fault> failure;
  const auto attempt = [&](const auto& step) {
    try {
      if (!failure) step();
    } catch (const std::exception&) {
      failure = current_fault();
      failure->step = "mesh";
    }
  };
  attempt([&] { prepare(parameters); });
  ResultBuilder builder(membership_, rails_, benchmark, options_, parameters, bounds);
  attempt([&] {
    failed_.clear();
    channels_.tell_all("point", {{"benchmark", benchmark.name},
                                 {"parameters", parameters},
                                 {"figures", figures_to_wire(bounds)}});
    if (options_.pattern == Pattern::screen) {
      run_screen(builder);
    } else {
      run_pattern(builder);
    }
  });
  result::Result result = builder.conclude();
  if (!failure && result.errors.empty() && result.count(kFlows) == 0) {
    const size_t endpoints = membership_.endpoints.size();
    failure = endpoints < 2 ? too_few_endpoints(endpoints) : no_flows();
  }
  if (failure) result.add_error(diagnosis::explain(*failure));
  return result;
}

void Coordinator::run_pattern(ResultBuilder& builder) {
  const RailRounds schedule(options_.pattern, rails_.rails, options_.at_once);
  const uint32_t rounds = std::min(schedule.rounds(), options_.rounds.value_or(UINT32_MAX));
  progress_.begin("mesh rounds", rounds);
  for (uint32_t round = 0; round < rounds; ++round) run_round(schedule.round(round), builder);
  collect_counters(builder);
  // One disturbed run must not put the blame on a sound host.
  progress_.begin("running the slow flows again");
  take_later_looks(schedule, rounds, builder.begin_later_looks(),
                   [&](const std::vector<Flow>& flows) { run_round(flows, builder); });
}

void Coordinator::run_screen(ResultBuilder& builder) {
  Screen screen(rails_.rails, builder.layout(), options_.slow_factor);
  progress_.begin("mesh rounds");
  for (uint32_t round = 0; round < options_.rounds.value_or(kScreenRounds); ++round) {
    const std::vector<Flow> flows = screen.next_round(builder.observations());
    if (flows.empty()) break;
    run_round(flows, builder);
  }
  collect_counters(builder);
}

void Coordinator::run_round(std::vector<Flow> flows, ResultBuilder& builder) {
  while (!flows.empty()) {
    channels_.notice_losses();
    flows = try_round(assign(flows, builder), builder);
    // A port whose packets have begun to vanish must not cost each later round a timeout.
    if (!failed_.empty()) recheck_rails(rails_, ports_, std::exchange(failed_, {}), probe_runner());
  }
  progress_.advance();
}

// Gives the flows that it has called off.
std::vector<Flow> Coordinator::try_round(FlowsByClient assigned, ResultBuilder& builder) {
  if (assigned.empty()) return {};
  Duration start_spread{};
  bool is_called_off = false;
  const Finally end_round([&] {
    if (!is_called_off) builder.end_round(start_spread);
  });
  try {
    const Deadline long_wait = Deadline::after(timeout_ / 2);
    const std::map<Flow, Fault> faults = set_up(assigned);
    // If packets vanish, the flows that are ready would only wait out a second timeout.
    is_called_off = !faults.empty() && long_wait.expired() && rails_.probe_wait > 0ns;
    start_spread = start(assigned, is_called_off);
    if (!is_called_off) {
      collect(assigned, builder);
      return {};
    }
    std::vector<Flow> left;
    for (const auto& [client, flows] : assigned)
      std::ranges::copy_if(flows, std::back_inserter(left),
                           [&](Flow flow) { return !faults.contains(flow); });
    for (const auto& [flow, fault] : faults) {
      builder.add_unstarted(flow, fault);
      failed_.push_back(flow);
    }
    return left;
  } catch (const Error&) {
    collect_after_abort(assigned, builder);
    throw;
  }
}

Coordinator::FlowsByClient Coordinator::assign(const std::vector<Flow>& flows,
                                               ResultBuilder& builder) const {
  FlowsByClient assigned;
  for (const Flow flow : flows) {
    const bool lacks_an_end =
        membership_.member_of(flow.from).absence || membership_.member_of(flow.to).absence;
    if (!lacks_an_end && rails_.is_cut(flow)) {
      builder.add_unstarted(flow, probes_.fault_between(flow.from, flow.to));
    } else if (lacks_an_end || builder.is_bound_to_fail(flow)) {
      builder.add_skipped();
    } else {
      assigned[membership_.endpoints[flow.from].member].push_back(flow);
    }
  }
  return assigned;
}

Json Coordinator::describe(const std::vector<Flow>& flows) const {
  Json described = Json::array();
  for (const auto [from, to] : flows) {
    Json& flow =
        described.emplace_back(Json{{"addresses", membership_.control_addresses(from, to)},
                                    {"port", membership_.member_of(to).port},
                                    {"key", membership_.member_of(to).key},
                                    {"needs_proof", membership_.member_of(to).needs_proof}});
    const Offer& peer = membership_.offer_of(to);
    if (peer.device().empty()) continue;
    flow["offer"] = membership_.offer_of(from).number;
    flow["peer"] = port_to_wire(peer.port);
    flow["peers_offer"] = peer.number;
    flow["is_inside_a_host"] = membership_.host_of[from] == membership_.host_of[to];
  }
  return described;
}

// Gives the faults of the flows that did not get ready.
std::map<Flow, Fault> Coordinator::set_up(const FlowsByClient& assigned) {
  for (const auto& [client, flows] : assigned)
    channels_.tell(client, "round", {{"flows", describe(flows)}});
  std::map<Flow, Fault> faults;
  for (const auto& entry : assigned) {
    channels_.await(entry.first, "ready", [&](const Json& answer) {
      for (const Json& failure : answer.at("failures"))
        faults.emplace(entry.second.at(failure.at("flow")), fault_from_wire(failure.at("fault")));
    });
  }
  return faults;
}

// Gives the time within which all flows have started.
Duration Coordinator::start(const FlowsByClient& assigned, bool is_called_off) {
  Duration spread{};
  const auto first_go = std::chrono::steady_clock::now();
  for (const auto& [client, flows] : assigned)
    channels_.tell(client, "go", {{"is_called_off", is_called_off}});
  for (const auto& [client, flows] : assigned) {
    if (channels_.await(client, "started")) spread = std::chrono::steady_clock::now() - first_go;
  }
  return spread;
}

// Leaves in `assigned` those that it has not heard of.
void Coordinator::collect(FlowsByClient& assigned, ResultBuilder& builder) {
  auto unasked = assigned.begin();
  for (size_t in_flight = 0; !assigned.empty(); --in_flight, assigned.erase(assigned.begin())) {
    for (; unasked != assigned.end() && in_flight < kReportsInFlight; ++unasked, ++in_flight)
      channels_.tell(unasked->first, "collect");
    const std::vector<Flow>& flows = assigned.begin()->second;
    const bool has_reported =
        channels_.await(assigned.begin()->first, "report", [&](const Json& report) {
          std::ranges::copy(builder.add_report(flows, report, false), std::back_inserter(failed_));
        });
    if (!has_reported) builder.add_unreported(flows);
  }
}

void Coordinator::collect_after_abort(const FlowsByClient& assigned, ResultBuilder& builder) {
  channels_.notice_losses();
  for (const auto& [member, flows] : assigned) membership_.members[member].channel->abort_run();
  const Deadline deadline = Deadline::after(kLastReportsTime);
  for (const auto& [member, flows] : assigned) {
    try {
      const auto report = membership_.members[member].channel->skip_to("report", deadline);
      if (report) builder.add_report(flows, *report, true);
      if (!report) builder.add_missing_report();
    } catch (const std::exception&) {
      builder.add_missing_report();  // The signal has reached it too.
    }
  }
}

void Coordinator::collect_counters(ResultBuilder& builder) {
  if (ports_.empty() || ports_.front().device.empty()) return;  // TCP has none.
  channels_.tell_all("count");
  for (uint32_t member = 0; member < membership_.members.size(); ++member) {
    channels_.await(member, "counters", [&](const Json& answer) {
      builder.add_counters(membership_.members[member], answer.at("by_device"));
    });
  }
}

}  // namespace rdmascope::mesh
