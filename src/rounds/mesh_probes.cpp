#include "rounds/mesh_cluster.h"

// The part of a MeshCluster that has its members send probes and traces.

namespace rdmascope {

void MeshCluster::find_rails(Duration longest_wait) {
  progress_.begin("finding the rails");
  course_.rails = discover_rails(ports_, std::bind_front(&MeshCluster::probe, this), longest_wait);
}

void MeshCluster::recheck(const std::vector<Flow>& failed) {
  recheck_rails(course_.rails, ports_, failed, std::bind_front(&MeshCluster::probe, this));
}

std::vector<ProbeOutcome> MeshCluster::probe(const std::vector<PairToProbe>& pairs, Duration wait) {
  const agent::SendProbes blank{wire::make_challenge(), wait};
  std::map<uint32_t, agent::SendProbes> orders;
  for (size_t id = 0; id < pairs.size(); ++id) {
    const auto [one, other, ignores_routes] = pairs[id];
    if (membership_.member_of(one).absence || membership_.member_of(other).absence) continue;
    for (const auto& [own, peer] : {std::pair(one, other), std::pair(other, one)}) {
      orders.try_emplace(course_.agent_of[own], blank)
          .first->second.pairs.push_back({ports_[own].number, ports_[peer],
                                          membership_.endpoints[peer].opened.probe_number, id,
                                          ignores_routes});
    }
  }
  for (const auto& [member, order] : orders) agents_.send(member, order);

  std::vector<ProbeOutcome> outcomes(pairs.size());
  std::vector<uint8_t> ends_that_heard(pairs.size());
  for (const auto& entry : orders) {
    agents_.await<agent::ProbeFindings>(entry.first, [&](const agent::ProbeFindings& answer) {
      for (size_t index = 0; const agent::ProbeOrder& order : entry.second.pairs) {
        const agent::ProbeFinding& finding = answer.findings.at(index++);
        const auto [one, other, ignores_routes] = pairs[order.id];
        if (finding.fault)
          probe_faults_.emplace(course_.agent_of[one] == entry.first ? one : other, *finding.fault);
        if (!finding.heard_after) continue;
        ProbeOutcome& outcome = outcomes[order.id];
        outcome.took = std::max(outcome.took, *finding.heard_after);
        if (finding.routers)
          outcome.routers = std::min(*finding.routers, outcome.routers.value_or(UINT8_MAX));
        outcome.has_passed |= ++ends_that_heard[order.id] == 2 || finding.is_assumed;
      }
    });
  }
  // No datagram is to be under way beside the flows.
  for (const auto& entry : orders) agents_.send(entry.first, agent::SendProbes());
  return outcomes;
}

// A trace must stop before the port, which would count it as a damaged packet.
void MeshCluster::count_routers(const Trials& trials) {
  std::vector<PairToProbe> pairs;
  std::vector<size_t> load(ports_.size());
  for (const Trial& trial : trials) {
    const auto [one, other] = std::minmax(trial.flow.from, trial.flow.to);
    if (!may_have_routers_[course_.layout.rail_of[one]] ||
        course_.layout.is_inside_a_host(trial.flow) ||
        course_.rails.island_of[one] != course_.rails.island_of[other] ||
        std::max(load[one], load[other]) == kMostProbesOfAPort ||
        !routers_.try_emplace({one, other}).second)
      continue;
    ++load[one];
    ++load[other];
    pairs.push_back({one, other});
  }
  if (pairs.empty()) return;
  const auto known_faults = probe_faults_;
  const std::vector<ProbeOutcome> outcomes = probe(pairs, course_.rails.probe_wait);
  probe_faults_ = known_faults;
  for (size_t index = 0; const PairToProbe& pair : pairs)
    routers_[{pair.one, pair.other}] = outcomes[index++].routers;
}

void MeshCluster::trace(const Trials& trials, bool with_first_hop) {
  count_routers(trials);
  fabric::Map& map = course_.layout.map;
  // Where no probe has passed, it is taken from other pairs of that distance.
  std::map<fabric::Distance, uint8_t> fewest;
  for (const auto& [pair, routers] : routers_) {
    if (routers <= 1) continue;
    uint8_t& own = fewest.try_emplace(map.distance(pair), *routers).first->second;
    own = std::min(own, *routers);
  }
  std::map<uint32_t, std::pair<agent::SendTraces, Trials>> orders;
  std::vector<size_t> load(ports_.size());
  for (const Trial& trial : trials) {
    const auto [from, to] = trial.flow;
    const auto found = routers_.find({std::min(from, to), std::max(from, to)});
    if (found == routers_.end() || ++load[from] > kMostProbesOfAPort) continue;
    std::optional<uint8_t> routers = found->second;
    if (!routers && !with_first_hop && fewest.contains(map.distance(trial.flow)))
      routers = fewest[map.distance(trial.flow)];
    if (!routers || routers > fabric::kMostRouters || !ports_[to].address || !ports_[from].address)
      continue;
    auto& [order, its_trials] = orders[course_.agent_of[from]];
    order.with_first_hop = with_first_hop;
    order.paths.push_back({ports_[from].number, ports_[to].address, trial.label, *routers});
    its_trials.push_back(trial);
  }
  for (const auto& [member, order] : orders) agents_.send(member, order.first);
  for (const auto& entry : orders) {
    agents_.await<agent::TracedPaths>(entry.first, [&](const agent::TracedPaths& answer) {
      const auto& [order, its_trials] = entry.second;
      wire::require_length(answer.paths, its_trials.size());
      for (size_t index = 0; index < its_trials.size(); ++index) {
        wire::require_length(answer.paths[index], order.paths[index].routers);
        map.add_trace(its_trials[index].flow, its_trials[index].label, answer.paths[index]);
      }
    });
  }
  map.settle();
}

}  // namespace rdmascope
