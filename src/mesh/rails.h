#pragma once

#include <set>

#include "mesh/expected_rails.h"
#include "mesh/pattern.h"
#include "mesh/probe.h"

namespace rdmascope::mesh {

/// Which endpoints reach each other, and which should.
struct Rails {
  /// A port that is on another rail than its address or its name says.
  struct Miscabled {
    uint32_t endpoint = 0;
    uint32_t reaches = 0;
    uint32_t misses = 0;
  };

  /// Whether probes have shown that this flow would only wait out its timeout.
  bool is_cut(Flow flow) const {
    return island_of[flow.from] != island_of[flow.to] || dead_links.contains(flow);
  }
  /// Whether it passed probes at first, and then none.
  bool has_died(uint32_t endpoint) const { return island_of[endpoint] >= island_of.size(); }
  /// Whether each port reaches all that it should.
  bool is_sound() const;

  /// Each has two endpoints or more, in order. A port that is cut off stays on its rail.
  std::vector<std::vector<uint32_t>> rails;
  /// Alike for the endpoints that probes join.
  std::vector<uint32_t> island_of;
  std::set<Flow> dead_links;
  std::vector<Miscabled> miscabled;
  /// They reach no other, and nothing says that they should.
  std::vector<uint32_t> unpaired;
  /// How long a probe takes at most, as far as those so far have shown. Zero if none was needed.
  Duration probe_wait{};
};

/// In three rounds of probes at most, however many endpoints there are. A port counts as cut off
/// only after it has had `longest_wait`.
Rails discover_rails(std::span<const RailPort> ports, const RunProbes& run_probes,
                     Duration longest_wait);

/// After these flows failed: finds the ports and links that no longer pass a probe.
void recheck_rails(Rails& rails, std::span<const RailPort> ports, const std::vector<Flow>& failed,
                   const RunProbes& run_probes);

}  // namespace rdmascope::mesh
