#pragma once

#include "mesh/pattern.h"
#include "options/settings.h"

namespace rdmascope::mesh {

constexpr uint32_t kMostAtOnce = 1024;

/// Which flows run, and how they are judged.
struct MeshOptions {
  Pattern pattern = Pattern::pairs;
  uint32_t at_once = 16;
  std::optional<uint32_t> rounds;
  double slow_factor = 2;

  void describe(options::Table& table) {
    table.choice("pattern", pattern, {"all-to-all", "incast", "fan-out", "ring", "pairs", "screen"},
                 "which endpoints exchange traffic, and in which order");
    table.count("at-once", at_once, "the most flows that leave or enter an endpoint in one round")
        .range(1, kMostAtOnce);
    table.count("rounds", rounds, "stop after this many rounds, to sample a large cluster")
        .at_least(1);
    table.number("slow-factor", slow_factor,
                 "how much worse than a good flow counts as slow; 1.5 in a screen");
  }

  /// A screen sees few flows of each port, and one at half speed must not get by on a lucky one.
  void take_defaults_of_pattern(const options::Settings& given) {
    if (pattern == Pattern::screen && !given.contains("slow-factor")) slow_factor = 1.5;
  }
};

}  // namespace rdmascope::mesh
