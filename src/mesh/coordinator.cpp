#include "mesh/coordinator.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/explain.h"
#include "mesh/later_looks.h"
#include "mesh/metrics.h"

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
  return {.message = "no two endpoints can reach each other",
          .cause = "their ports are of different link layers",
          .remedy = "name ports of one kind with --device",
          .step = "mesh"};
}

}  // namespace

Coordinator::~Coordinator() {
  for (Member& member : membership_.members) {
    try {
      if (member.channel) member.channel->send("bye");
    } catch (const std::exception&) {
      continue;  // It has left already.
    }
  }
}

bool Coordinator::can_go_on() const {
  const auto takes_part = [&](const MeshEndpoint& one) {
    return !membership_.members[one.member].absence;
  };
  return !stop_.requested() && std::ranges::count_if(membership_.endpoints, takes_part) >= 2;
}

result::Result Coordinator::measure(const Benchmark& benchmark, const Json& parameters,
                                    const std::vector<FlowBound>& bounds) {
  ResultBuilder builder(membership_, benchmark, options_, parameters, bounds);
  const auto endpoints = static_cast<uint32_t>(membership_.endpoints.size());
  std::optional<Fault> failure;
  try {
    stop_.check();
    const PatternRounds schedule(options_.pattern, endpoints, options_.at_once);
    const uint32_t rounds =
        endpoints < 2 ? 0 : std::min(schedule.rounds(), options_.rounds.value_or(UINT32_MAX));
    progress_.begin("mesh rounds", rounds);
    for (Member& member : membership_.members) {
      tell(member, "point",
           {{"benchmark", benchmark.name},
            {"parameters", parameters},
            {"figures", figures_to_wire(bounds)}});
    }
    for (uint32_t round = 0; round < rounds; ++round, progress_.advance()) {
      notice_losses();
      run_round(assign(schedule.round(round), builder), builder);
    }
    collect_counters(builder);
    look_again(schedule, rounds, builder);
  } catch (const std::exception&) {
    failure = current_fault();
    failure->step = "mesh";
  }
  result::Result result = builder.conclude();
  if (!failure && result.errors.empty() && result.count(kFlows) == 0) {
    failure = endpoints < 2 ? too_few_endpoints(endpoints) : no_flows();
  }
  if (failure) result.add_error(diagnosis::explain(*failure));
  return result;
}

// One disturbed run must not put the blame on a sound host.
void Coordinator::look_again(const PatternRounds& schedule, uint32_t rounds,
                             ResultBuilder& builder) {
  bool has_begun = false;
  take_later_looks(schedule, rounds, builder.begin_later_looks(),
                   [&](const std::vector<Flow>& flows) {
                     if (!std::exchange(has_begun, true))
                       progress_.begin("another look at slow flows");
                     run_round(assign(flows, builder), builder);
                     progress_.advance();
                   });
}

Coordinator::FlowsByClient Coordinator::assign(const std::vector<Flow>& flows,
                                               ResultBuilder& builder) const {
  FlowsByClient assigned;
  for (const Flow flow : flows) {
    if (membership_.member_of(flow.from).absence || membership_.member_of(flow.to).absence ||
        builder.is_bound_to_fail(flow) ||
        membership_.offer_of(flow.from).link_layer != membership_.offer_of(flow.to).link_layer) {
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
    described.push_back({{"offer", membership_.endpoints[from].offer},
                         {"address", membership_.address(from, to)},
                         {"port", membership_.member_of(to).port},
                         {"device", membership_.offer_of(to).device}});
  }
  return described;
}

void Coordinator::run_round(FlowsByClient assigned, ResultBuilder& builder) {
  if (assigned.empty()) return;
  Duration start_spread{};
  const Finally end_round([&] { builder.end_round(start_spread); });
  std::vector<Member*> clients;
  for (const auto& [member, flows] : assigned) {
    clients.push_back(&membership_.members[member]);
    tell(*clients.back(), "round", {{"flows", describe(flows)}});
  }
  try {
    for (Member* client : clients) await(*client, "ready");
    const auto first_go = std::chrono::steady_clock::now();
    for (Member* client : clients) tell(*client, "go");
    for (Member* client : clients) {
      if (await(*client, "started")) start_spread = std::chrono::steady_clock::now() - first_go;
    }
    collect(assigned, builder);
  } catch (const Error&) {
    collect_after_abort(assigned, builder);
    throw;
  }
}

// Leaves in `assigned` those that it has not heard of.
void Coordinator::collect(FlowsByClient& assigned, ResultBuilder& builder) {
  auto unasked = assigned.begin();
  for (size_t in_flight = 0; !assigned.empty(); --in_flight, assigned.erase(assigned.begin())) {
    for (; unasked != assigned.end() && in_flight < kReportsInFlight; ++unasked, ++in_flight) {
      tell(membership_.members[unasked->first], "collect");
    }
    Member& member = membership_.members[assigned.begin()->first];
    const std::vector<Flow>& flows = assigned.begin()->second;
    const auto report = await(member, "report");
    try {
      if (report) builder.add_report(flows, *report, false);
    } catch (const Json::exception&) {
      lose(member, current_fault());
    }
    if (!report) builder.add_unreported(flows);
  }
}

void Coordinator::collect_after_abort(const FlowsByClient& assigned, ResultBuilder& builder) {
  next_loss_check_ = Deadline::after(0s);
  notice_losses();
  for (const auto& [member, flows] : assigned) membership_.members[member].channel->abort_run();
  const Deadline deadline = Deadline::after(kLastReportsTime);
  for (const auto& [member, flows] : assigned) {
    try {
      std::optional<Json> message;
      do {
        message = membership_.members[member].channel->receive_regardless(deadline);
      } while (message && message->at("type") != "report");
      if (message) builder.add_report(flows, *message, true);
      if (!message) builder.add_missing_report();
    } catch (const std::exception&) {
      builder.add_missing_report();  // The signal has reached it too.
    }
  }
}

void Coordinator::collect_counters(ResultBuilder& builder) {
  for (Member& member : membership_.members) tell(member, "count");
  for (Member& member : membership_.members) {
    if (const auto answer = await(member, "counters")) {
      builder.add_counters(member, answer->at("by_device"));
    }
  }
}

void Coordinator::tell(Member& member, std::string_view type, Json body) {
  try {
    if (!member.absence) member.channel->send(type, std::move(body));
  } catch (const Error& error) {
    lose(member, error.fault());
  }
}

std::optional<Json> Coordinator::await(Member& member, std::string_view type) {
  // The member's heartbeat bounds this, and its flows have deadlines of their own.
  while (!member.absence) {
    try {
      auto message = member.channel->receive_until(Deadline::after(100ms), stop_);
      if (message && message->at("type") == type) return message;
    } catch (const Error& error) {
      stop_.check();
      lose(member, error.fault());
    }
    notice_losses();
  }
  return {};
}

void Coordinator::notice_losses() {
  if (!next_loss_check_.expired()) return;
  next_loss_check_ = Deadline::after(100ms);
  for (Member& member : membership_.members) {
    if (member.absence) continue;
    if (const auto failure = member.channel->failure()) lose(member, *failure);
  }
}

void Coordinator::lose(Member& member, Fault reason) {
  if (reason.kind == FaultKind::interrupted) {
    if (stop_.requested()) return;  // One signal to the whole job is no member's fault.
    reason = {.message = "was told to stop",
              .cause = "it got SIGINT or SIGTERM",
              .remedy = "start it again, and run the mesh anew"};
  }
  progress_.announce({{"text", fmt::format("{} has dropped out", member.title())}});
  member.absence = std::move(reason);
}

}  // namespace rdmascope::mesh
