#pragma once

#include <cstdint>
#include <vector>

#include "mesh/layout.h"

namespace rdmascope::mesh {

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
  enum class Kind { host, endpoint, link, rail };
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

}  // namespace rdmascope::mesh
