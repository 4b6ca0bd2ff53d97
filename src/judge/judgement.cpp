#include "judge/judgement.h"

#include <cmath>

#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using Kind = Suspect::Kind;
using result::Part;
using Way = Suspect::Way;

/// The ends of some flows as two groups, such that each flow goes from the one to the other. The
/// first is the narrowest range of likely neighbours that does that, if there is one.
std::array<std::vector<uint32_t>, 2> sides_of(const std::vector<Observation>& flows,
                                              const Layout& layout) {
  std::map<uint32_t, std::vector<uint32_t>> partners;
  std::map<uint32_t, uint32_t> by_nearness;
  for (const Observation& run : flows) {
    for (const auto& [own, other] :
         {std::pair(run.flow.from, run.flow.to), {run.flow.to, run.flow.from}}) {
      partners[own].push_back(other);
      by_nearness[layout.nearness[own]] = own;
    }
  }
  std::set<uint32_t> best;
  uint32_t narrowest = UINT32_MAX;
  for (auto first = by_nearness.begin(); first != by_nearness.end(); ++first) {
    std::set<uint32_t> range;
    size_t leaving = 0;
    for (auto last = first; last != by_nearness.end() && last->first - first->first < narrowest;
         ++last) {
      if (std::ranges::any_of(partners[last->second],
                              [&](uint32_t other) { return range.contains(other); }))
        break;
      range.insert(last->second);
      if ((leaving += partners[last->second].size()) < flows.size()) continue;
      best = range;
      narrowest = last->first - first->first;
    }
  }
  // Otherwise each goes to the other side from its partners, and the first is a client.
  std::map<uint32_t, size_t> side_of;
  for (const Observation& run : flows) {
    std::vector<std::pair<uint32_t, size_t>> queue{
        {run.flow.from, best.empty() || best.contains(run.flow.from) ? 0 : 1}};
    for (size_t next = 0; next < queue.size(); ++next) {
      const auto [endpoint, side] = queue[next];
      if (!side_of.emplace(endpoint, side).second) continue;
      for (const uint32_t partner : partners[endpoint]) queue.emplace_back(partner, 1 - side);
    }
  }
  std::array<std::vector<uint32_t>, 2> sides;
  for (const auto& [endpoint, side] : side_of) sides.at(side).push_back(endpoint);
  return sides;
}

/// The ports of a leaf or a pod, and those of the leaves at the other ends of the flows.
std::array<std::vector<uint32_t>, 2> sides_of(uint32_t zone, const std::vector<Observation>& flows,
                                              const Layout& layout) {
  std::set<uint32_t> leaves;
  for (const Observation& run : flows)
    leaves.insert({layout.map.leaf_of(run.flow.from), layout.map.leaf_of(run.flow.to)});
  std::array<std::vector<uint32_t>, 2> sides;
  for (uint32_t endpoint = 0; endpoint < layout.endpoints(); ++endpoint) {
    const bool is_inside =
        zone == layout.map.leaf_of(endpoint) || zone == layout.map.pod_of(endpoint);
    if (is_inside || leaves.contains(layout.map.leaf_of(endpoint)))
      sides[is_inside ? 0 : 1].push_back(endpoint);
  }
  return sides;
}

/// False unless all its flows are between the same two hosts, or two ports of one.
bool make_link_between_ends(Culprit& culprit, const Layout& layout) {
  const Flow example = culprit.bad_flows.front().flow;
  const auto ends_of = [&](Flow flow) {
    return layout.is_inside_a_host(example)
               ? flow
               : Flow{layout.host_of[flow.from], layout.host_of[flow.to]};
  };
  Culprit link = culprit;
  link.way = Way::from;
  for (const Observation& run : culprit.bad_flows) {
    const Flow back{run.flow.to, run.flow.from};
    if (ends_of(back) == ends_of(example)) {
      link.way = Way::both;
    } else if (ends_of(run.flow) != ends_of(example)) {
      return false;
    }
    link.between_hosts |= run.flow != example && back != example;
  }
  link.kind = Part::link;
  link.first = link.way == Way::both ? std::min(example.from, example.to) : example.from;
  link.second = link.first == example.from ? example.to : example.from;
  link.flows = link.bad_flows.size();
  culprit = std::move(link);
  return true;
}

bool join_uplinks(Culprit& known, const Culprit& other) {
  std::vector<fabric::Link> shared;
  for (const auto& [one, two] : {std::pair(&std::as_const(known), &other), {&other, &known}}) {
    std::ranges::copy_if(one->links, std::back_inserter(shared), [two = two](const auto& link) {
      return std::ranges::any_of(two->links, [&](const auto& its) { return link.may_be(its); });
    });
  }
  if (shared.empty()) return false;
  known.links = std::move(shared);
  if (other.between[0].empty() && is_traced_whole(known.links)) known.between = {};
  return true;
}

/// A spine that answers from its links' addresses shows as one bad uplink of each leaf of its pod.
void gather_spines(const Layout& layout, std::vector<Culprit>& culprits) {
  const fabric::Map& map = layout.map;
  const auto pod_of = [&](const fabric::Link& link) {
    return link.zone < fabric::kPod ? map.pod_of(link.zone) : link.zone;
  };
  std::map<std::pair<uint32_t, Symptom>, Culprit> spines;
  for (const Culprit& culprit : culprits) {
    for (const fabric::Link& link : culprit.links) {
      if (!link.is_known || !link.is_up || link.zone >= fabric::kPod || map.is_whole(link.to))
        continue;
      Culprit spine{Part::a_switch, culprit.symptom, Way::both, link.to};
      spine.slowdown = culprit.slowdown;
      spine.bound = culprit.bound;
      auto& links = spines.try_emplace({pod_of(link), culprit.symptom}, spine).first->second.links;
      if (std::ranges::count(links, link.zone, &fabric::Link::zone) == 0) links.push_back(link);
    }
  }
  // What no trace places in the pod of a bad spine is most likely that spine.
  for (const Culprit& spine : std::vector(culprits)) {
    if (spine.kind != Part::a_switch || spine.first < layout.endpoints()) continue;
    const uint32_t rail = layout.rail_of[spine.bad_flows[0].flow.from];
    std::erase_if(culprits, [&](const Culprit& part) {
      return part.kind == Part::uplink && part.symptom == spine.symptom &&
             !part.between[0].empty() && layout.rail_of[part.between[0][0]] == rail;
    });
  }
  for (auto& [key, spine] : spines) {
    if (spine.links.size() < std::max<size_t>(3, map.leaves_in_pod_of(spine.links[0].zone) / 2 + 1))
      continue;
    std::erase_if(culprits, [&, key = key, &spine = spine](const Culprit& part) {
      if (part.symptom != key.second || std::ranges::count(part.links, key.first, pod_of) == 0)
        return false;
      spine.flows += part.flows;
      std::ranges::copy(part.bad_flows, std::back_inserter(spine.bad_flows));
      return true;
    });
    if (!spine.bad_flows.empty()) culprits.push_back(std::move(spine));
  }
}

/// One of its flows has passed with small packets, and then failed again with large ones.
bool drops_large_packets(const Evidence& evidence, const Culprit& culprit) {
  std::set<Flow> passed;
  return std::ranges::any_of(evidence.runs, [&](const Observation& run) {
    if (run.purpose == Purpose::small_packets && !run.failed &&
        std::ranges::count(culprit.bad_flows, run.flow, &Observation::flow) > 0)
      passed.insert(run.flow);
    return run.is_plain() && run.failed && passed.contains(run.flow);
  });
}

/// What more QPs and a loopback have shown of a slow port or host.
void take_experiments(const Evidence& evidence, std::span<const Reading> readings,
                      Culprit& culprit) {
  const auto is_its = [&](uint32_t endpoint) {
    const std::vector<uint32_t>& host_of = evidence.layout.host_of;
    return culprit.kind == Part::host ? host_of[endpoint] == host_of[culprit.first]
                                      : endpoint == culprit.first;
  };
  for (size_t index = 0; const Observation& run : evidence.runs) {
    const Ratio& cost = readings[index++].cost;
    if (cost.ratio == 0 || !(is_its(run.flow.from) || is_its(run.flow.to))) continue;
    const bool is_fast = run.cost < culprit.bound;
    const bool is_like_others = cost.ratio * cost.ratio < culprit.slowdown;
    if (run.purpose == Purpose::more_qps)
      culprit.kept_up_with_more_qps += is_fast && is_like_others && !cost.is_bad() ? 1 : 0;
    if (run.purpose != Purpose::loopback) continue;
    // Where the loopbacks of sound ports differ as much, theirs tell nothing.
    const double noise = std::exp(3 * cost.spread);
    if (!is_like_others && cost.ratio > noise) culprit.place = Culprit::Place::host;
    if (is_fast || (is_like_others && noise < culprit.slowdown))
      culprit.place = Culprit::Place::cable;
  }
}

}  // namespace

Culprit culprit_of(const Evidence& evidence, const Suspect& suspect, std::vector<Observation> bad,
                   std::vector<fabric::Link> links) {
  Culprit culprit{.way = suspect.way, .first = suspect.number, .bad_flows = std::move(bad)};
  const Layout& layout = evidence.layout;
  switch (suspect.kind) {
    case Kind::port: return culprit;
    case Kind::host: culprit.kind = Part::host; return culprit;
    case Kind::rail: culprit.kind = Part::rail; return culprit;
    case Kind::silent_spine: culprit.first = fabric::kUnknown; [[fallthrough]];
    case Kind::spine:
    case Kind::leaf: culprit.kind = Part::a_switch; return culprit;
    default: culprit.kind = Part::uplink;
  }
  // With a label, the fault of a path between leaves is not that of its two ends.
  const bool may_be_a_link = suspect.kind == Kind::inside ||
                             (suspect.kind == Kind::uplinks && culprit.bad_flows[0].label == 0);
  if (may_be_a_link && make_link_between_ends(culprit, layout)) return culprit;
  if (suspect.kind == Kind::inside) {
    culprit.between = sides_of(culprit.bad_flows, layout);
    const auto alone = std::ranges::find(culprit.between, 1U, &std::vector<uint32_t>::size);
    // Inside a known leaf there is only the port's own cable.
    if (alone != culprit.between.end() && layout.map.leaves_on_rail_of(suspect.number) > 1)
      return {.first = alone->front(), .bad_flows = std::move(culprit.bad_flows)};
    return culprit;
  }
  culprit.links = std::move(links);
  const auto has_a_name = [&](const fabric::Link& link) {
    return link.is_known &&
           layout.map.names_of(link).size() > layout.map.topology_names_of(link.zone).size();
  };
  if (!std::ranges::all_of(culprit.links, has_a_name))
    culprit.between = sides_of(suspect.number, culprit.bad_flows, layout);
  return culprit;
}

void add_culprit(Culprit culprit, std::vector<Culprit>& culprits) {
  for (Culprit& known : culprits) {
    if (known.kind != culprit.kind) continue;
    const bool is_same = known.kind == Part::uplink && !known.links.empty()
                             ? join_uplinks(known, culprit)
                             : known.first == culprit.first && known.second == culprit.second &&
                                   (known.first != fabric::kUnknown);
    if (!is_same) continue;
    if (known.symptom != culprit.symptom) return;
    if (known.way != culprit.way) known.way = Way::both;
    known.flows += culprit.flows;
    std::ranges::move(culprit.bad_flows, std::back_inserter(known.bad_flows));
    return;
  }
  culprits.push_back(std::move(culprit));
}

Judgement judge(const Evidence& evidence) {
  const std::vector<Reading> readings = read_runs(evidence);
  Judgement judgement;
  find_culprits(evidence, readings, judgement);
  gather_spines(evidence.layout, judgement.culprits);
  judge_capacities(evidence, readings, judgement);
  const bool has_experiments = std::ranges::any_of(
      evidence.runs, [](const Observation& run) { return run.purpose > Purpose::leaf_load; });
  for (Culprit& culprit : judgement.culprits) {
    if (!has_experiments) break;
    if (culprit.symptom == Symptom::failure)
      culprit.passes_small_packets = drops_large_packets(evidence, culprit);
    if (culprit.symptom == Symptom::slowness && culprit.is_an_end())
      take_experiments(evidence, readings, culprit);
    if (culprit.kept_up_with_more_qps > 1) judgement.need_more_qps.push_back(culprit.first);
  }
  std::erase_if(judgement.culprits,
                [](const Culprit& culprit) { return culprit.kept_up_with_more_qps > 1; });
  judge_by_ceilings(evidence, judgement);
  std::ranges::stable_sort(judgement.culprits, {}, [](const Culprit& culprit) {
    return std::tuple(culprit.symptom, !culprit.is_an_end(), -culprit.slowdown);
  });
  return judgement;
}

}  // namespace rdmascope::judge
