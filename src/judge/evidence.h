#pragma once

#include "fabric/map.h"
#include "result/figure.h"

namespace rdmascope::judge {

// All that a judge goes by.

using result::Direction;
using result::Purpose;

/// Where each endpoint is, in numbers. None is above the number of endpoints.
struct Layout {
  /// All on one rail.
  explicit Layout(std::vector<uint32_t> hosts = {})
      : host_of(std::move(hosts)),
        rail_of(host_of.size()),
        speed_class_of(host_of.size()),
        nearness(host_of.size()),
        map(rail_of) {
    std::iota(nearness.begin(), nearness.end(), 0U);
  }

  size_t endpoints() const { return host_of.size(); }
  bool is_inside_a_host(Flow flow) const { return host_of[flow.from] == host_of[flow.to]; }

  std::vector<uint32_t> host_of;
  std::vector<uint32_t> rail_of;
  /// Alike for the rails of one link layer and line rate.
  std::vector<uint32_t> speed_class_of;
  /// Ports that may be on one switch have near numbers.
  std::vector<uint32_t> nearness;
  fabric::Map map;
};

/// A flow that is to be run.
struct Trial {
  Flow flow;
  /// 0 where flows have none.
  uint32_t label = 0;
  Purpose purpose = Purpose::first;
  /// Other flows of its round have the same ends.
  bool is_loaded = false;

  /// It runs the benchmark as it was asked for.
  bool is_plain() const { return purpose <= Purpose::crowd; }
  /// It runs because of what earlier ones showed.
  bool is_later() const { return purpose == Purpose::again; }
};

struct Observation : Trial {
  uint32_t round = 0;
  bool failed = false;
  /// Higher is worse: a time, or the inverse of a rate. These three are 0 where there is none.
  double cost = 0;
  double figure = 0;
  double tail = 0;
  /// What was lost or sent again, as a count and for each message.
  uint64_t losses = 0;
  double loss = 0;
  /// Of its ceiling; 0 where it has none.
  double share = 0;

  bool is_disturbed = false;
  /// It counts as failed, because probes have shown that it would.
  bool is_cut = false;
  /// It says nothing of its ends or its path.
  bool is_void = false;
};

/// What the flows are like, and what counts as slow.
struct Rules {
  /// As the user gave it.
  std::optional<double> slow_factor;
  /// Without that, a flow looks wrong from this factor on.
  double coarse_factor = 2;
  /// They measure bandwidth, and so can slow each other.
  bool share_links = false;
  /// Their messages are so large that sound ones agree closely.
  bool are_bulk = false;
  Direction direction = Direction::both_ways;
  /// All the packets of one take the path that its label gives.
  bool have_one_path = false;
  /// Each QP of one has the next label.
  bool spreads_qps = false;
  /// What a cost and a loss are of, as --expect names them.
  result::Figure figure;
  std::string_view loss_figure;
  /// Of its ceiling, for a port; 0 for no bound.
  double least_share = 0;
  /// They are probes, and find their own causes.
  bool are_probes = false;
};

struct Evidence {
  const Layout& layout;
  Rules rules;
  std::vector<Observation> runs;
  /// Of the probes that have failed.
  std::map<Flow, Fault> causes;

  /// The ways that its data take, or `with_acks` all its packets.
  std::vector<Flow> ways_of(Flow flow, bool with_acks = false) const {
    const Flow back{flow.to, flow.from};
    if (with_acks || rules.direction == Direction::both_ways) return {flow, back};
    return {rules.direction == Direction::to_server ? flow : back};
  }
  /// The links on those, as far as they were traced.
  std::vector<fabric::Link> links_of(const Trial& trial, bool with_acks = false) const {
    std::vector<fabric::Link> links;
    if (!rules.have_one_path || !layout.map.is_routed(trial.flow.from)) return links;
    for (const Flow way : ways_of(trial.flow, with_acks))
      std::ranges::copy(layout.map.links_of(way, trial.label), std::back_inserter(links));
    return links;
  }
  /// Where its data may meet those of other flows, as far as that is known without a trace: each is
  /// a leaf or a pod, and whether they leave it, enter it or stay inside.
  std::vector<std::pair<uint32_t, int>> zones_of(Flow flow) const {
    const fabric::Map& map = layout.map;
    const fabric::Distance distance = map.distance(flow);
    if (distance == fabric::Distance::in_leaf) return {{map.leaf_of(flow.from), 0}};
    std::vector<std::pair<uint32_t, int>> zones;
    for (const auto [from, to] : ways_of(flow)) {
      zones.insert(zones.end(), {{map.leaf_of(from), 1}, {map.leaf_of(to), -1}});
      if (distance == fabric::Distance::between_pods)
        zones.insert(zones.end(), {{map.pod_of(from), 1}, {map.pod_of(to), -1}});
    }
    return zones;
  }
};

/// Whether a flow with these links may meet others between pods, where nothing shows it.
inline bool is_hidden_between_pods(const std::vector<fabric::Link>& links) {
  return links.empty() || std::ranges::any_of(links, [](const fabric::Link& link) {
           return link.zone >= fabric::kPod && !link.is_known;
         });
}

inline bool is_traced_whole(const std::vector<fabric::Link>& links) {
  return !links.empty() && std::ranges::all_of(links, &fabric::Link::is_known);
}

}  // namespace rdmascope::judge
