#pragma once

#include <span>

#include "result/details.h"

namespace rdmascope::benchmarks::registration {

/// Absent if copying is still the cheaper at the largest size.
inline constexpr Metric kBreakEven{"break_even_bytes", Unit::bytes};
/// At the largest size.
inline constexpr Metric kCostRatio{"register_to_copy_ratio", Unit::ratio};

inline const result::Declaration kDeclared{.metrics = {&kBreakEven, &kCostRatio}};

/// The smallest of these rising sizes from which registering is always the cheaper.
inline std::optional<uint64_t> break_even_of(std::span<const result::CopyCosts> sizes) {
  std::optional<uint64_t> from;
  for (const result::CopyCosts& costs : sizes) {
    if (costs.register_ns >= costs.copy_ns) {
      from.reset();
    } else if (!from) {
      from = costs.size;
    }
  }
  return from;
}

}  // namespace rdmascope::benchmarks::registration
