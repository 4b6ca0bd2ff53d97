#include "rounds/round_plan.h"

namespace rdmascope {
namespace {

/// With as many uplinks as ports, this covers a leaf's in a few rounds.
constexpr size_t kLabelsTried = 8;
/// As many ports as the fastest uplinks carry.
constexpr size_t kLargestCrowd = 4;
/// A flow of several QPs takes the labels above its own.
constexpr uint32_t kHighestLabel = fabric::kLabels - 256;

/// Whether the one at `place` of a ring goes to the next in this turn.
bool has_turn(size_t place, size_t size, uint32_t turn) {
  const bool closes_an_odd_ring = place + 1 == size && size % 2 == 1;
  return size > 1 && turn % (2 + size % 2) == (closes_an_odd_ring ? 2 : place % 2);
}

}  // namespace

RoundPlanner::RoundPlanner(const Fieldwork& work)
    : work_(work), layout_(work.evidence.layout), rails_(work.rails) {
  sort_rails();
}

void RoundPlanner::sort_rails() {
  leaves_.clear();
  for (std::vector<uint32_t>& rail : rails_) {
    std::ranges::sort(rail, {}, [&](uint32_t endpoint) {
      return std::pair(layout_.map.leaf_of(endpoint), layout_.nearness[endpoint]);
    });
    for (const uint32_t endpoint : rail) leaves_[layout_.map.leaf_of(endpoint)].push_back(endpoint);
  }
}

Trial RoundPlanner::trial_of(Flow flow, Purpose purpose) {
  return {flow, work_.label.value_or(1 + random() % kHighestLabel), purpose};
}

void RoundPlanner::map_the_fabric() {
  if (!work_.trace) return;
  Trials neighbours;
  for (const std::vector<uint32_t>& listed : work_.rails) {
    std::vector<uint32_t> near = listed;
    std::ranges::sort(near, {}, [&](uint32_t endpoint) { return layout_.nearness[endpoint]; });
    for (size_t place = 0; place < near.size(); ++place) {
      const size_t next = (place + 1) % near.size();
      for (const Flow flow : std::set<Flow>{{near[place], near[next]},
                                            {near[place], near[(next + 1) % near.size()]},
                                            {listed[place], listed[next]}})
        neighbours.push_back(trial_of(flow, Purpose::first));
    }
  }
  work_.trace(neighbours, true);
  // Addresses need not follow the leaves, but the last hop to each port does.
  for (const uint32_t turn : {0U, 1U}) {
    sort_rails();
    Trials across = across_leaves(turn, Purpose::first, [](uint32_t /*endpoint*/) { return true; });
    steer(across, Aim::spread);
  }
  sort_rails();
}

void RoundPlanner::trace(const Trials& trials) {
  const fabric::Map& map = layout_.map;
  // Switches limit their answers, so a trace with a gap is made again.
  for (const bool fills_gaps : {false, true}) {
    Trials wanted;
    for (const Trial& trial : trials) {
      if (!map.is_routed(trial.flow.from) || map.distance(trial.flow) == fabric::Distance::in_leaf)
        continue;
      for (const Flow way : work_.evidence.ways_of(trial.flow, true)) {
        if (fills_gaps ? map.has_gap(way, trial.label) : !map.has_trace(way, trial.label))
          wanted.push_back({way, trial.label});
      }
    }
    if (!wanted.empty() && work_.evidence.rules.have_one_path) work_.trace(wanted, false);
  }
}

Trials RoundPlanner::within_leaves(uint32_t turn) {
  Trials trials;
  for (const auto& [leaf, ring] : leaves_) {
    for (size_t place = 0; place < ring.size(); ++place) {
      if (has_turn(place, ring.size(), turn))
        trials.push_back(trial_of({ring[place], ring[(place + 1) % ring.size()]}, Purpose::first));
    }
  }
  return trials;
}

Trials RoundPlanner::across_leaves(uint32_t turn, Purpose purpose,
                                   const std::function<bool(uint32_t)>& is_free,
                                   bool stays_in_pods) {
  Trials trials;
  std::vector<std::vector<uint32_t>> groups = rails_;
  if (stays_in_pods) {
    groups.clear();
    for (const auto& [pod, leaves] : pods()) {
      groups.emplace_back();
      for (const uint32_t leaf : leaves)
        std::ranges::copy(leaves_[leaf], std::back_inserter(groups.back()));
    }
  }
  for (std::vector<uint32_t>& rail : groups) {
    std::erase_if(rail, std::not_fn(is_free));
    std::ranges::shuffle(rail, std::mt19937(turn / 2));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::ranges::stable_sort(rail, {},
                             [&](uint32_t endpoint) { return layout_.map.leaf_of(endpoint); });
    std::array<std::vector<uint32_t>, 2> ends;
    for (size_t place = 0; place < rail.size(); ++place)
      ends[(place + turn) % 2].push_back(rail[place]);
    auto& [clients, servers] = ends;
    for (std::vector<uint32_t>& side : ends) std::ranges::shuffle(side, random);
    for (const uint32_t client : clients) {
      const auto is_remote = [&](uint32_t server) {
        return !layout_.is_inside_a_host({client, server});
      };
      auto server = servers.rend();
      if (layout_.map.leaves_on_rail_of(client) > 1) {
        server = std::find_if(servers.rbegin(), servers.rend(), [&](uint32_t other) {
          return is_remote(other) && layout_.map.leaf_of(other) != layout_.map.leaf_of(client);
        });
      }
      if (server == servers.rend())
        server = std::find_if(servers.rbegin(), servers.rend(), is_remote);
      if (server == servers.rend()) server = servers.rbegin();
      if (server == servers.rend()) break;
      trials.push_back(trial_of({client, *server}, purpose));
      servers.erase(std::next(server).base());
    }
  }
  return trials;
}

std::map<uint32_t, std::vector<uint32_t>> RoundPlanner::pods() const {
  std::map<uint32_t, std::vector<uint32_t>> pods;
  for (const auto& [leaf, ports] : leaves_) pods[layout_.map.pod_of(leaf)].push_back(leaf);
  std::erase_if(pods, [](const auto& pod) { return pod.second.size() < 2; });
  return pods;
}

Trials RoundPlanner::load_between(uint32_t from, uint32_t to, Purpose purpose,
                                  const std::function<bool(uint32_t)>& is_free) {
  std::array ends{leaves_[from], leaves_[to]};
  for (std::vector<uint32_t>& side : ends) {
    std::erase_if(side, std::not_fn(is_free));
    std::ranges::shuffle(side, random);
  }
  Trials trials;
  for (size_t place = 0; place < std::min(ends[0].size(), ends[1].size()); ++place) {
    const Flow flow = work_.evidence.ways_of({ends[0][place], ends[1][place]}).front();
    if (work_.can_run(flow)) trials.push_back(trial_of(flow, purpose));
  }
  return trials;
}

Trials RoundPlanner::leaf_against_leaf(uint32_t turn, Purpose purpose,
                                       const std::set<uint32_t>& spared) {
  Trials trials;
  for (auto [pod, ring] : pods()) {
    std::erase_if(ring, [&](uint32_t leaf) { return spared.contains(leaf); });
    if (turn >= (purpose == Purpose::leaf_load ? 2 : 4) && ring.size() % 2 == 0) continue;
    // A small leaf cannot fill a large one.
    std::ranges::stable_sort(ring, {}, [&](uint32_t leaf) { return leaves_[leaf].size(); });
    for (size_t place = 0; place < ring.size(); ++place) {
      if (!has_turn(place, ring.size(), turn)) continue;
      std::ranges::copy(load_between(ring[place], ring[(place + 1) % ring.size()], purpose,
                                     [](uint32_t /*endpoint*/) { return true; }),
                        std::back_inserter(trials));
    }
  }
  return trials;
}

std::unordered_map<uint64_t, size_t> RoundPlanner::uses_of_links(Aim aim) const {
  std::unordered_map<uint64_t, size_t> uses;
  const std::vector<judge::Observation>& runs = work_.evidence.runs;
  for (auto run = runs.begin(); run != runs.end();) {
    std::vector<std::vector<fabric::Link>> paths;
    std::unordered_map<uint64_t, size_t> crowds;
    for (const uint32_t round = run->round; run != runs.end() && run->round == round; ++run) {
      if (!run->is_plain()) continue;
      for (const fabric::Link& link : paths.emplace_back(work_.evidence.links_of(*run)))
        ++crowds[link.id];
    }
    for (const std::vector<fabric::Link>& path : paths) {
      const bool is_alone =
          !work_.evidence.rules.share_links ||
          std::ranges::all_of(path, [&](const auto& link) { return crowds[link.id] == 1; });
      for (const fabric::Link& link : path)
        uses[link.id] += (aim != Aim::crowd ? is_alone : crowds[link.id] > 1) ? 1 : 0;
    }
  }
  return uses;
}

bool RoundPlanner::steer(Trials& trials, Aim aim, const Trials& beside,
                         const std::set<uint64_t>& wanted) {
  const judge::Evidence& evidence = work_.evidence;
  const size_t choices = work_.label ? 1 : kLabelsTried;
  Trials candidates;
  Trials to_trace;
  for (const Trial& trial : trials) {
    for (size_t choice = 0; choice < choices; ++choice) {
      const Trial& next = candidates.emplace_back(trial_of(trial.flow, trial.purpose));
      if (layout_.map.is_routed(next.flow.from) &&
          layout_.map.distance(next.flow) != fabric::Distance::in_leaf)
        to_trace.push_back({evidence.ways_of(next.flow).front(), next.label});
    }
  }
  if (to_trace.empty()) return true;
  work_.trace(to_trace, false);

  std::unordered_map<uint64_t, size_t> uses = uses_of_links(aim);
  std::unordered_map<uint64_t, size_t> crowds;
  for (const Trial& trial : beside) {
    for (const fabric::Link& link : evidence.links_of(trial)) crowds[link.id] += kLargestCrowd;
  }
  const auto merit_of = [&](const Trial& trial) {
    double merit = 0;
    for (const fabric::Link& link : evidence.links_of(trial)) {
      const size_t crowd = link.is_known ? crowds[link.id] : 0;
      const double novelty = 1 / (1 + 3.0 * static_cast<double>(uses[link.id]));
      if (crowd == 0) {
        merit += (link.is_known ? novelty : 0.3) + (wanted.contains(link.id) ? 2 : 0);
      } else {
        merit += aim == Aim::crowd && crowd < kLargestCrowd ? 1 + novelty
                                                            : -2.0 * static_cast<double>(crowd);
      }
    }
    return merit;
  };
  Trials kept;
  for (size_t first = 0; Trial trial : trials) {
    trial = std::ranges::max(std::span(candidates).subspan(first, choices), {}, merit_of);
    first += choices;
    const std::vector<fabric::Link> links = evidence.links_of(trial);
    const auto is_taken = [&](const auto& link) { return link.is_seen && crowds[link.id] > 0; };
    if (aim == Aim::cover && evidence.rules.share_links && std::ranges::any_of(links, is_taken))
      continue;
    for (const fabric::Link& link : links) ++crowds[link.id];
    kept.push_back(trial);
  }
  trials = std::move(kept);
  return !evidence.rules.have_one_path || std::ranges::any_of(uses, [&](const auto& link) {
    return link.second == 0 && crowds[link.first] != 1;
  });
}

}  // namespace rdmascope
