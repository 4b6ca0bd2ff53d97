#pragma once

#include <span>

#include "run/metrics.h"

namespace rdmascope::benchmarks::registration {

/// Absent if copying is still the cheaper at the largest size.
inline constexpr Metric kBreakEven{"break_even_bytes", Unit::bytes};
/// At the largest size.
inline constexpr Metric kCostRatio{"register_to_copy_ratio", Unit::ratio};

inline const result::Declaration kDeclared{.metrics = {&kBreakEven, &kCostRatio}};

/// The medians for one size.
struct Costs {
  uint64_t size = 0;
  uint64_t copy_ns = 0;
  /// Registering and deregistering.
  uint64_t register_ns = 0;
};

/// The smallest of these rising sizes from which registering is always the cheaper.
inline std::optional<uint64_t> break_even_of(std::span<const Costs> sizes) {
  std::optional<uint64_t> from;
  for (const Costs& costs : sizes) {
    if (costs.register_ns >= costs.copy_ns) {
      from.reset();
    } else if (!from) {
      from = costs.size;
    }
  }
  return from;
}

}  // namespace rdmascope::benchmarks::registration
