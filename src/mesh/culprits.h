#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "mesh/pattern.h"

namespace rdmascope::mesh {

struct Observation {
  Flow flow;
  bool failed = false;
  /// Higher is worse: a time, or the inverse of a rate. 0 where there is no figure.
  double cost = 0;
  double figure = 0;
};

/// What best explains some bad flows.
struct Culprit {
  enum class Kind { host, endpoint, link };
  /// Which of a host's or endpoint's flows are bad. A link is bad `both` ways, or only `from` its
  /// first end.
  enum class Way { both, from, to };

  Kind kind = Kind::endpoint;
  Way way = Way::both;
  bool broken = false;  // or else slow
  /// Endpoints. For a host, one of its own; `second` is the other end of a link.
  uint32_t first = 0;
  uint32_t second = 0;
  /// A link that stands for several pairs of endpoints on the same two hosts.
  bool between_hosts = false;
  /// No flow did well, and it is blamed as the hub of them all.
  bool stands_alone = false;
  size_t bad_flows = 0;
  size_t flows = 0;
  /// The median cost of its slow flows, over that of a good one.
  double slowdown = 0;
};

/// The flows that cost `slow_factor` times what a good one does.
std::set<Flow> find_slow_flows(const std::vector<Observation>& observations,
                               const std::vector<uint32_t>& host_of, double slow_factor);

/// Explains failed flows, then those that cost `slow_factor` times what a good one does, by as few
/// hosts, endpoints and links as it can. `host_of` gives each endpoint's host as a number.
///
/// Blame takes contrast: where every flow fails alike, there is no culprit.
std::vector<Culprit> find_culprits(const std::vector<Observation>& observations,
                                   const std::vector<uint32_t>& host_of, double slow_factor);

}  // namespace rdmascope::mesh
