#pragma once

#include <span>

#include "flow/benchmark.h"

namespace rdmascope::benchmarks::registration {

/// Absent if copying is still the cheaper at the largest size.
inline constexpr Metric kBreakEven{"break_even_bytes", Unit::bytes};
/// At the largest size.
inline constexpr Metric kCostRatio{"register_to_copy_ratio", Unit::ratio};

inline const result::Declaration kDeclared{.metrics = {&kBreakEven, &kCostRatio}};

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::registration
