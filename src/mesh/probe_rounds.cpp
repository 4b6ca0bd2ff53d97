#include "mesh/probe_rounds.h"

#include <algorithm>

#include "base/fault_json.h"

namespace rdmascope::mesh {

Json ProbeRounds::describe(const Half& half, const Probe& probe, Duration wait) const {
  Json pair{{"offer", membership_.offer_of(half.own).number},
            {"peer", port_to_wire(membership_.offer_of(half.peer).port)},
            {"id", half.probe},
            {"wait_ns", nanoseconds(wait)},
            {"ignores_routes", probe.ignores_routes}};
  if (const auto number = membership_.endpoints[half.peer].probe_number) pair["number"] = *number;
  return pair;
}

std::vector<ProbeOutcome> ProbeRounds::run(const std::vector<Probe>& probes, Duration wait) {
  std::map<uint32_t, std::vector<Half>> by_member;
  for (size_t index = 0; index < probes.size(); ++index) {
    const auto [one, other, ignores_routes] = probes[index];
    if (membership_.member_of(one).absence || membership_.member_of(other).absence) continue;
    by_member[membership_.endpoints[one].member].push_back({index, one, other});
    by_member[membership_.endpoints[other].member].push_back({index, other, one});
  }
  const std::string secret = control::make_challenge();
  for (const auto& [member, halves] : by_member) {
    Json pairs = Json::array();
    for (const Half& half : halves) pairs.push_back(describe(half, probes[half.probe], wait));
    channels_.tell(member, "probe", {{"secret", secret}, {"pairs", std::move(pairs)}});
  }
  std::vector<ProbeOutcome> outcomes(probes.size());
  std::vector<uint8_t> ends_that_heard(probes.size());
  for (const auto& entry : by_member) {
    channels_.await(entry.first, "probed", [&](const Json& answer) {
      for (size_t index = 0; index < entry.second.size(); ++index) {
        const Json& finding = answer.at("findings").at(index);
        const Half& half = entry.second[index];
        if (finding.contains("fault")) faults_.emplace(half.own, fault_from_wire(finding["fault"]));
        if (!finding.contains("heard_ns")) continue;
        ProbeOutcome& outcome = outcomes[half.probe];
        outcome.took = std::max(outcome.took, Duration(finding["heard_ns"].get<int64_t>()));
        outcome.has_passed |= ++ends_that_heard[half.probe] == 2 || finding.contains("is_assumed");
      }
    });
  }
  // No datagram is to be under way beside the flows.
  for (const auto& entry : by_member)
    channels_.tell(entry.first, "probe", {{"pairs", Json::array()}});
  return outcomes;
}

Fault ProbeRounds::fault_between(uint32_t one, uint32_t other) const {
  for (const uint32_t endpoint : {one, other}) {
    if (const auto found = faults_.find(endpoint); found != faults_.end()) return found->second;
  }
  return {.message = "no probe passed between the two ports",
          .cause = "no route leads from the one to the other, or a link is down",
          .remedy = "run rdmascope doctor on the one host, with the other as its PEER"};
}

}  // namespace rdmascope::mesh
