#include <cmath>

#include "judge/judgement.h"
#include "result/result.h"
#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using result::Part;
using Way = Suspect::Way;

/// A leaf's load has many QPs and evens out. A link's is a few flows, which share it less well.
constexpr double kLeafFactor = 1.15;
constexpr double kLinkFactor = 1.25;
constexpr size_t kLoadsThatConvince = 3;
/// The flows of one round on a link, or from a leaf or to it.
struct Load {
  std::vector<uint32_t> runs;
  double carried = 0;
  /// What their ports have done in other flows.
  double offered = 0;
};

struct Bottleneck {
  fabric::Link link;
  /// It is held against those of the same speed class and tier.
  std::pair<uint32_t, bool> peers;
  std::map<uint32_t, Load> by_round;
  double most = 0;
  double most_for_a_port = 0;
};
using Bottlenecks = std::map<uint64_t, Bottleneck>;

class Capacities {
 public:
  Capacities(const Evidence& evidence, std::span<const Reading> readings, Judgement& judgement)
      : evidence_(evidence), map_(evidence.layout.map), readings_(readings), judgement_(judgement) {
    best_.fill(std::vector<double>(evidence.layout.endpoints()));
    for (const Observation& run : evidence.runs) {
      if (run.cost <= 0 || !run.is_plain() || run.is_loaded) continue;
      best_[0][run.flow.from] = std::max(best_[0][run.flow.from], 1 / run.cost);
      best_[1][run.flow.to] = std::max(best_[1][run.flow.to], 1 / run.cost);
    }
  }

  void judge_links() {
    std::set<uint32_t> blamed_rails;
    std::set<uint64_t> blamed_links;
    for (const Culprit& culprit : judgement_.culprits) {
      const uint32_t rail = evidence_.layout.rail_of[culprit.bad_flows[0].flow.from];
      if (culprit.kind == Part::a_switch || !culprit.between[0].empty()) blamed_rails.insert(rail);
      for (const fabric::Link& link : culprit.links) blamed_links.insert({link.id, link.cable});
    }
    blamed_links.erase(0);
    Bottlenecks links;
    for (uint32_t index = 0; index < readings_.size(); ++index) {
      const Observation& run = evidence_.runs[index];
      if (!run.is_plain() || run.is_loaded ||
          blamed_rails.contains(evidence_.layout.rail_of[run.flow.from]))
        continue;
      const std::vector<fabric::Link> path = evidence_.links_of(run);
      // A crowd goes from one leaf to one other, so no other path can hide among its own.
      const auto counts = [&](const fabric::Link& link) {
        return run.purpose == Purpose::crowd ? link.is_seen : link.is_known;
      };
      const bool is_explained =
          !std::ranges::all_of(path, counts) || std::ranges::any_of(path, [&](const auto& link) {
            return judgement_.leads.open_zones.contains(link.zone) ||
                   blamed_links.contains(link.id) || blamed_links.contains(link.cable);
          });
      for (const fabric::Link& link : path) {
        if (counts(link)) add(index, link, is_explained, links);
      }
    }
    judge(links, kLinkFactor, false);
  }

  void judge_leaves() {
    std::set<uint32_t> blamed = judgement_.leads.open_zones;
    std::erase_if(blamed, [](uint32_t zone) { return zone >= fabric::kPod; });
    for (const Culprit& culprit : judgement_.culprits) {
      for (const fabric::Link& link : culprit.links) {
        if (link.zone < fabric::kPod) blamed.insert(link.zone);
      }
      const bool is_a_spine =
          culprit.kind == Part::a_switch && culprit.first >= evidence_.layout.endpoints();
      for (const Observation& run : culprit.bad_flows) {
        if (is_a_spine) blamed.insert({map_.pod_of(run.flow.from), map_.pod_of(run.flow.to)});
      }
    }
    Bottlenecks leaves;
    for (uint32_t index = 0; index < readings_.size(); ++index) {
      if (evidence_.runs[index].purpose != Purpose::leaf_load) continue;
      const auto [from, to] = evidence_.ways_of(evidence_.runs[index].flow).front();
      const std::array zones{map_.leaf_of(from), map_.leaf_of(to), map_.pod_of(from)};
      const bool is_explained =
          std::ranges::any_of(zones, [&](uint32_t zone) { return blamed.contains(zone); });
      for (const bool is_up : {true, false}) {
        const uint32_t leaf = zones[is_up ? 0 : 1];
        add(index, {leaf, is_up, 2 * leaf + (is_up ? 1 : 0)}, is_explained, leaves);
      }
    }
    judge(leaves, kLeafFactor, true);
    for (const auto& [id, leaf] : leaves)
      judgement_.capacities[leaf.link.zone][leaf.link.is_up ? 0 : 1] = leaf.most;
  }

 private:
  /// Without labels all the QPs of a flow take one path. Unless the routes are dealt out evenly,
  /// they then leave uplinks of sound leaves idle, and many leaves' first loads show that.
  bool is_left_to_chance(const Bottlenecks& leaves, const Bottleneck& own, double usual) const {
    if (evidence_.runs.at(0).label != 0) return false;
    std::array<size_t, 2> full_and_short{};
    for (const auto& [id, other] : leaves) {
      const Load& first = other.by_round.begin()->second;
      const bool meets_it = std::ranges::any_of(first.runs, [&](uint32_t index) {
        const Flow flow = evidence_.runs[index].flow;
        return map_.leaf_of(flow.from) == own.link.zone || map_.leaf_of(flow.to) == own.link.zone;
      });
      if (!meets_it && first.offered > usual / kLeafFactor)
        ++full_and_short[first.carried * kLeafFactor < usual ? 1 : 0];
    }
    return 20 * full_and_short[1] >= full_and_short[0] || own.most * 1.7 > usual;
  }

  // A load with a flow that something else has spoilt shows no limit.
  void add(uint32_t index, const fabric::Link& link, bool is_explained, Bottlenecks& into) const {
    const Observation& run = evidence_.runs[index];
    Bottleneck& own = into[link.id];
    own.link = link;
    own.peers = {evidence_.layout.speed_class_of[run.flow.from], link.zone >= fabric::kPod};
    Load& load = own.by_round[run.round];
    if (run.cost > 0) load.runs.push_back(index);
    load.carried += run.cost > 0 ? 1 / run.cost : 0;
    load.offered += is_explained || run.is_disturbed ? -INFINITY
                    : run.cost <= 0                  ? 0
                                    : std::min(best_[0][run.flow.from], best_[1][run.flow.to]);
    own.most = std::max(own.most, load.carried);
  }

  /// Whether a flow of it has crossed another link that carried more, and so may be the limit.
  bool has_fuller_link(const Load& load, const Bottlenecks& links) const {
    return std::ranges::any_of(load.runs, [&](uint32_t index) {
      const Observation& run = evidence_.runs[index];
      return std::ranges::any_of(evidence_.links_of(run), [&](const fabric::Link& link) {
        return link.is_known &&
               links.at(link.id).by_round.at(run.round).runs.size() > load.runs.size();
      });
    });
  }

  void judge(Bottlenecks& all, double factor, bool are_leaves) {
    if (!evidence_.rules.are_bulk) return;
    factor = std::max(
        {factor, evidence_.rules.slow_factor.value_or(0), std::min(judgement_.noticeable, 2.0)});
    std::map<std::pair<uint32_t, bool>, std::array<std::vector<double>, 2>> of_peers;
    for (auto& [id, own] : all) {
      if (are_leaves)
        own.most_for_a_port = own.most / static_cast<double>(map_.ports_on(own.link.zone));
      of_peers[own.peers][0].push_back(own.most);
      of_peers[own.peers][1].push_back(own.most_for_a_port);
    }
    std::map<std::pair<uint32_t, bool>, std::array<double, 2>> usual;
    for (const auto& [peers, both] : of_peers) {
      // Among few, one weak leaf spoils the loads of most.
      const double rank = both[0].size() <= 12 ? 1 : 0.85;
      usual[peers] = {stats::quantile_of(both[0], rank), stats::quantile_of(both[1], rank)};
    }
    std::vector<std::pair<const Bottleneck*, std::vector<const Load*>>> weak;
    for (const auto& [id, own] : all) {
      // A leaf with fewer ports may have fewer uplinks by design.
      if (own.most * factor >= usual[own.peers][0] ||
          (are_leaves && own.most_for_a_port * factor >= usual[own.peers][1]))
        continue;
      std::vector<const Load*> full;
      for (const auto& [round, load] : own.by_round) {
        if (load.offered > own.most * factor && load.carried * factor >= own.most &&
            (are_leaves || (load.runs.size() > 1 && !has_fuller_link(load, all))))
          full.push_back(&load);
      }
      if (!full.empty() && !(are_leaves && is_left_to_chance(all, own, usual[own.peers][0])))
        weak.emplace_back(&own, std::move(full));
    }
    std::map<std::vector<uint32_t>, Culprit> by_flows;
    for (const auto& [own, full] : weak) {
      // Among thousands of leaves, chance leaves one a little short several times.
      const bool is_near = own->most * 1.22 > usual[own->peers][0];
      if (full.size() < kLoadsThatConvince + (are_leaves && is_near ? 2 : 0)) {
        follow(*own, *full.back(), are_leaves);
        if (full.size() > 1 && !is_near) judgement_.undecided += full.back()->runs.size();
      } else if (2 * weak.size() <= all.size()) {
        blame(*own, *full.back(), usual[own->peers][0], by_flows[full.back()->runs]);
      } else {
        judgement_.undecided += full.back()->runs.size();
      }
    }
    std::vector<Culprit> found;
    std::set<uint32_t> certain;
    for (const auto& [runs, culprit] : by_flows) {
      if (culprit.links.size() == 1) certain.insert(culprit.first);
    }
    for (auto& [runs, culprit] : by_flows) {
      const auto is_certain = [&](const fabric::Link& link) { return certain.contains(link.zone); };
      if (are_leaves && culprit.links.size() > 1 && std::ranges::any_of(culprit.links, is_certain))
        continue;
      add_culprit(std::move(culprit), found);
    }
    for (Culprit& culprit : found) {
      if (!is_traced_whole(culprit.links)) name_leaves(culprit, are_leaves);
      add_culprit(std::move(culprit), judgement_.culprits);
    }
  }

  /// Two that were loaded only against each other cannot be told apart.
  void name_leaves(Culprit& culprit, bool are_whole) const {
    culprit.first = culprit.links[0].zone;
    if (are_whole && std::ranges::count(culprit.links, culprit.first, &fabric::Link::zone) ==
                         std::ssize(culprit.links)) {
      culprit.kind = Part::a_switch;
      return;
    }
    for (const Observation& run : culprit.bad_flows) {
      for (const uint32_t end : {run.flow.from, run.flow.to})
        result::add_once(culprit.between[map_.leaf_of(end) == culprit.first ? 0 : 1], end);
    }
  }

  void follow(const Bottleneck& own, const Load& load, bool is_a_leaf) {
    if (is_a_leaf) {
      judgement_.leads.leaves.emplace_back(own.link.zone, own.link.is_up);
      return;
    }
    std::vector<Trial>& crowd = judgement_.leads.crowds.emplace_back();
    for (const uint32_t index : load.runs)
      crowd.push_back({evidence_.runs[index].flow, evidence_.runs[index].label, Purpose::crowd});
  }

  void blame(const Bottleneck& own, const Load& load, double usual, Culprit& culprit) const {
    culprit.links.push_back(own.link);
    if (culprit.links.size() > 1) return;
    culprit.kind = Part::uplink;
    culprit.symptom = Symptom::capacity;
    culprit.way = own.link.is_up ? Way::from : Way::to;
    culprit.first = own.link.zone;
    for (const uint32_t index : load.runs) culprit.bad_flows.push_back(evidence_.runs[index]);
    culprit.flows = load.runs.size();
    culprit.carried = own.most;
    culprit.peers_carried = usual;
    culprit.slowdown = usual / own.most;
  }

  const Evidence& evidence_;
  const fabric::Map& map_;
  std::span<const Reading> readings_;
  Judgement& judgement_;
  /// By role and endpoint, its best rate.
  std::array<std::vector<double>, 2> best_;
};

}  // namespace

void judge_capacities(const Evidence& evidence, std::span<const Reading> readings,
                      Judgement& judgement) {
  if (!evidence.rules.share_links || evidence.runs.empty()) return;
  Capacities capacities(evidence, readings, judgement);
  capacities.judge_links();
  capacities.judge_leaves();
}

}  // namespace rdmascope::judge
