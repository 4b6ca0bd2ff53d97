#include "mesh/pattern.h"

#include <algorithm>

namespace rdmascope::mesh {

uint32_t PatternRounds::rounds() const {
  if (pattern_ == Pattern::ring) return 1;
  if (pattern_ == Pattern::pairs) return 2 * tournament_rounds();
  return (endpoints_ - 2) / at_once_ + 1;
}

std::vector<Flow> PatternRounds::round(uint32_t number) const {
  if (pattern_ == Pattern::pairs) return disjoint_pairs(number);

  const uint64_t first = uint64_t{number} * at_once_ + 1;
  const uint64_t end =
      pattern_ == Pattern::ring ? 2 : std::min<uint64_t>(first + at_once_, endpoints_);
  std::vector<Flow> flows;
  for (auto distance = static_cast<uint32_t>(first); distance < end; ++distance) {
    if (pattern_ == Pattern::incast) {
      flows.push_back({distance, 0});
    } else if (pattern_ == Pattern::fan_out) {
      flows.push_back({0, distance});
    } else {
      for (uint32_t from = 0; from < endpoints_; ++from) {
        flows.push_back({from, (from + distance) % endpoints_});
      }
    }
  }
  return flows;
}

// A round-robin tournament, played twice with the roles swapped. The last position is fixed and the
// others rotate; with an odd number of endpoints it is empty, and its partner has no flow.
std::vector<Flow> PatternRounds::disjoint_pairs(uint32_t number) const {
  const uint32_t turning = tournament_rounds();
  const uint32_t turn = number % turning;
  std::vector<Flow> flows;
  if (turning < endpoints_) flows.push_back({turn, turning});
  for (uint32_t step = 1; step <= turning / 2; ++step) {
    flows.push_back({(turn + step) % turning, (turn + turning - step) % turning});
  }
  if (number >= turning) {
    for (Flow& flow : flows) std::swap(flow.from, flow.to);
  }
  return flows;
}

}  // namespace rdmascope::mesh
