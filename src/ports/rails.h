#pragma once

#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <vector>

#include "base/deadline.h"
#include "ports/offer.h"

namespace rdmascope {

/// One run of the benchmark, from the endpoint that is its client to the one that serves it.
struct Flow {
  uint32_t from = 0;
  uint32_t to = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the comparison with 0 that this implies
  auto operator<=>(const Flow&) const = default;
};

/// Union-find over the numbers below a count. A set goes by its lowest number.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parent_(count) {
    std::iota(parent_.begin(), parent_.end(), 0U);
  }

  uint32_t set_of(uint32_t number) {
    while (parent_[number] != number) number = parent_[number] = parent_[parent_[number]];
    return number;
  }
  void join(uint32_t one, uint32_t other) {
    const uint32_t first = set_of(one);
    const uint32_t second = set_of(other);
    parent_[std::max(first, second)] = std::min(first, second);
  }

 private:
  std::vector<uint32_t> parent_;
};

/// The most probes that the root may ask of one port at a time.
constexpr size_t kMostProbesOfAPort = 64;

/// Two endpoints on different hosts send each other datagrams. It passes if each hears the other.
struct PairToProbe {
  uint32_t one = 0;
  uint32_t other = 0;
  /// Also where no route leads there, which finds a cable that is in the wrong switch.
  bool ignores_routes = false;
};

struct ProbeOutcome {
  bool has_passed = false;
  Duration took{};
  /// Between the two, where a probe has shown it.
  std::optional<uint8_t> routers;
};

/// Makes them all at once. It returns when all have passed, or after `wait`.
using RunProbes =
    std::function<std::vector<ProbeOutcome>(const std::vector<PairToProbe>&, Duration wait)>;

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
Rails discover_rails(std::span<const PortOffer> ports, const RunProbes& run_probes,
                     Duration longest_wait);

/// After these flows failed: finds the ports and links that no longer pass a probe.
void recheck_rails(Rails& rails, std::span<const PortOffer> ports, const std::vector<Flow>& failed,
                   const RunProbes& run_probes);

}  // namespace rdmascope
