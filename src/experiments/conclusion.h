#pragma once

#include "experiments/experiments.h"

namespace rdmascope::experiments {

/// Why a lane was run.
enum class Varies { label, nothing_but_kind, size, traffic_class, address, protocol, direction };

/// A round with what both ends have seen of it, the client first.
struct Observed {
  std::vector<Lane> lanes;
  std::vector<Varies> varies;
  std::array<Outcome, 2> outcomes;

  /// The number of lanes if there is none.
  size_t lane_for(Varies wanted) const {
    return static_cast<size_t>(std::ranges::find(varies, wanted) - varies.begin());
  }
  /// A QP that has failed to send receives no more, which says nothing of the way to it.
  bool shows(size_t sender, size_t lane) const {
    const LaneCounts& own = outcomes[sender].lanes[lane];
    return own.sent[0] > 0 && (outcomes[1 - sender].lanes[lane].has_listened || !own.has_listened);
  }
  uint32_t lost(size_t sender, size_t lane, size_t size) const {
    const uint32_t sent = outcomes[sender].lanes[lane].sent[size];
    return sent - std::min(sent, outcomes[1 - sender].lanes[lane].arrived[size]);
  }
};

/// Whether every packet has arrived, on every lane.
bool is_flawless(const Observed& round);

/// `last` has repeated the labels of `first`, and varied the rest. It may be `first` itself.
Conclusion conclude(const Ends& ends, uint32_t mtu, const Observed& first, const Observed& last);

}  // namespace rdmascope::experiments
