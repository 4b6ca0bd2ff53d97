#include "mesh/coordinator.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "diagnosis/explain.h"

namespace rdmascope::mesh {
namespace {

/// Reports hold histograms, so only this many are asked for at a time.
constexpr size_t kReportsInFlight = 32;
/// mpirun allows a second between its SIGTERM and its SIGKILL.
constexpr Duration kSalvageTime = 600ms;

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
  for (Member& member : roster_.members) {
    try {
      if (member.channel) member.channel->send("bye");
    } catch (const std::exception&) {
      continue;  // It has left already.
    }
  }
}

bool Coordinator::can_go_on() const {
  const auto takes_part = [&](const MeshEndpoint& one) {
    return !roster_.members[one.member].absence;
  };
  return !stop_.requested() && std::ranges::count_if(roster_.endpoints, takes_part) >= 2;
}

result::Result Coordinator::measure(const Figure& figure, const Json& parameters) {
  Tally tally(roster_, figure, options_, parameters);
  const auto endpoints = static_cast<uint32_t>(roster_.endpoints.size());
  std::optional<Fault> failure;
  try {
    stop_.check();
    const Schedule schedule(options_.pattern, endpoints, options_.at_once);
    const uint32_t rounds =
        endpoints < 2 ? 0 : std::min(schedule.rounds(), options_.rounds.value_or(UINT32_MAX));
    progress_.begin("mesh rounds", rounds);
    for (Member& member : roster_.members) {
      tell(member, "point", {{"benchmark", figure.benchmark}, {"parameters", parameters}});
    }
    for (uint32_t round = 0; round < rounds; ++round, progress_.advance()) {
      notice_losses();
      run_round(assign(schedule.round(round), tally), tally);
    }
    collect_counters(tally);
    look_again(schedule, rounds, tally);
  } catch (const std::exception&) {
    failure = current_fault();
    failure->step = "mesh";
  }
  result::Result result = tally.conclude();
  if (!failure && result.errors.empty() && result.metrics["flows"] == 0) {
    failure = endpoints < 2 ? too_few_endpoints(endpoints) : no_flows();
  }
  if (failure) result.add_error(diagnosis::explain(*failure));
  return result;
}

// One disturbed run must not put the blame on a sound host.
void Coordinator::look_again(const Schedule& schedule, uint32_t rounds, Tally& tally) {
  const std::set<Flow> suspects = tally.begin_second_look();
  if (suspects.empty()) return;
  const auto is_suspect = [&](Flow flow) { return suspects.contains(flow); };
  progress_.begin("a second look at slow flows", rounds);
  for (uint32_t round = 0; round < rounds; ++round, progress_.advance()) {
    std::vector<Flow> flows = schedule.round(round);
    // A broken flow would only wait out its timeout again.
    std::erase_if(flows, [&](Flow flow) { return tally.has_failed(flow); });
    // Where flows share their ends, it takes the whole round to make the same load.
    if (options_.pattern == Pattern::pairs) std::erase_if(flows, std::not_fn(is_suspect));
    if (std::ranges::any_of(flows, is_suspect)) run_round(assign(flows, tally), tally);
  }
}

Coordinator::Orders Coordinator::assign(const std::vector<Flow>& flows, Tally& tally) const {
  Orders orders;
  for (const Flow flow : flows) {
    if (roster_.member_of(flow.from).absence || roster_.member_of(flow.to).absence ||
        tally.is_hopeless(flow) ||
        roster_.offer_of(flow.from).link_layer != roster_.offer_of(flow.to).link_layer) {
      tally.add_skipped();
    } else {
      orders[roster_.endpoints[flow.from].member].push_back(flow);
    }
  }
  return orders;
}

Json Coordinator::describe(const std::vector<Flow>& flows) const {
  Json described = Json::array();
  for (const auto [from, to] : flows) {
    described.push_back({{"offer", roster_.endpoints[from].offer},
                         {"address", roster_.address(from, to)},
                         {"port", roster_.member_of(to).port},
                         {"device", roster_.offer_of(to).device}});
  }
  return described;
}

void Coordinator::run_round(Orders orders, Tally& tally) {
  if (orders.empty()) return;
  Duration start_spread{};
  const Finally end_round([&] { tally.end_round(start_spread); });
  std::vector<Member*> clients;
  for (const auto& [member, flows] : orders) {
    clients.push_back(&roster_.members[member]);
    tell(*clients.back(), "round", {{"flows", describe(flows)}});
  }
  try {
    for (Member* client : clients) await(*client, "ready");
    const auto first_go = std::chrono::steady_clock::now();
    for (Member* client : clients) tell(*client, "go");
    for (Member* client : clients) {
      if (await(*client, "started")) start_spread = std::chrono::steady_clock::now() - first_go;
    }
    collect(orders, tally);
  } catch (const Error&) {
    salvage(orders, tally);
    throw;
  }
}

// Leaves in `orders` those that it has not heard of.
void Coordinator::collect(Orders& orders, Tally& tally) {
  auto unasked = orders.begin();
  for (size_t in_flight = 0; !orders.empty(); --in_flight, orders.erase(orders.begin())) {
    for (; unasked != orders.end() && in_flight < kReportsInFlight; ++unasked, ++in_flight) {
      tell(roster_.members[unasked->first], "collect");
    }
    Member& member = roster_.members[orders.begin()->first];
    const std::vector<Flow>& flows = orders.begin()->second;
    const auto report = await(member, "report");
    try {
      if (report) tally.add_report(flows, *report, false);
    } catch (const Json::exception&) {
      lose(member, current_fault());
    }
    if (!report) tally.add_unreported(flows);
  }
}

void Coordinator::salvage(const Orders& orders, Tally& tally) {
  next_roll_call_ = Deadline::after(0s);
  notice_losses();
  for (const auto& [member, flows] : orders) roster_.members[member].channel->abort_run();
  const Deadline deadline = Deadline::after(kSalvageTime);
  for (const auto& [member, flows] : orders) {
    try {
      std::optional<Json> message;
      do {
        message = roster_.members[member].channel->receive_regardless(deadline);
      } while (message && message->at("type") != "report");
      if (message) tally.add_report(flows, *message, true);
    } catch (const std::exception&) {
      continue;  // The signal has reached it too.
    }
  }
}

void Coordinator::collect_counters(Tally& tally) {
  for (Member& member : roster_.members) tell(member, "count");
  for (Member& member : roster_.members) {
    if (const auto answer = await(member, "counters")) {
      tally.add_counters(member, answer->at("by_device"));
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
  if (!next_roll_call_.expired()) return;
  next_roll_call_ = Deadline::after(100ms);
  for (Member& member : roster_.members) {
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
