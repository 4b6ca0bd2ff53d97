#pragma once

#include "ports/rails.h"
#include "result/mesh.h"

namespace rdmascope::judge {

/// Where each endpoint is, in numbers. None is above the number of endpoints.
struct Layout {
  /// All on one rail.
  explicit Layout(std::vector<uint32_t> hosts = {})
      : host_of(std::move(hosts)), rail_of(host_of.size()), speed_class_of(host_of.size()) {}

  size_t endpoints() const { return host_of.size(); }
  bool is_inside_a_host(Flow flow) const { return host_of[flow.from] == host_of[flow.to]; }
  /// Flows are held only against those of the same standard: those inside a host never touch the
  /// fabric, and a storage rail may be built slower than the others.
  uint32_t standard_of(Flow flow) const {
    return 2 * speed_class_of[flow.from] + (is_inside_a_host(flow) ? 1 : 0);
  }

  std::vector<uint32_t> host_of;
  std::vector<uint32_t> rail_of;
  /// Alike for the rails of one link layer and line rate.
  std::vector<uint32_t> speed_class_of;
};

/// A flow's first run.
struct Observation {
  Flow flow;
  bool failed = false;
  /// Higher is worse: a time, or the inverse of a rate. These two are 0 where there is no figure.
  double cost = 0;
  double figure = 0;
};

struct JudgedFlow {
  Flow flow;
  bool bad = false;
  /// Its cost over that of a good flow.
  double slowdown = 0;
};

/// What best explains some bad flows.
struct Culprit {
  using Kind = result::Part;
  /// A host or endpoint is bad in `both` roles, or as the client (`from`) or server (`to`) only.
  /// A link is bad with `both` ends as the client, or only `from` its first.
  enum class Way { both, from, to };

  Kind kind = Kind::endpoint;
  Way way = Way::both;
  bool broken = false;  // or else slow
  /// Endpoints. For a host or a rail, one of its own; `second` is the other end of a link.
  uint32_t first = 0;
  uint32_t second = 0;
  /// A link that stands for several pairs of endpoints on the same two hosts.
  bool between_hosts = false;
  /// No flow did well, and it is blamed as the hub of them all.
  bool stands_alone = false;
  std::vector<Flow> bad_flows;
  size_t flows = 0;
  /// The median of its bad flows'.
  double slowdown = 0;
};

/// Explains the bad flows by as few rails, hosts, endpoints and links as it can.
/// Blame takes contrast: where every flow is bad, only a hub is named.
std::vector<Culprit> find_culprits(std::vector<JudgedFlow> judged, const Layout& layout);

/// The culprits of the flows that failed.
std::vector<Culprit> find_broken(const std::vector<Observation>& observations,
                                 const Layout& layout);

/// What the runs of some flows show.
struct Judgement {
  /// The broken before the slow, hosts and endpoints before links, and the worst first.
  std::vector<Culprit> culprits;
  /// Flows that looked slow, and then did well.
  std::vector<Flow> cleared;
  /// Flows that never did well, but whose runs are too few to tell them from the noise.
  size_t undecided = 0;
  /// Those of the undecided that may be run again.
  std::set<Flow> suspects;
};

}  // namespace rdmascope::judge
