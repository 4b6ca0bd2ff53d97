#pragma once

#include "run/metrics.h"

namespace rdmascope::benchmarks::startup {

inline constexpr Metric kUnaccountedNs{"unaccounted_ns", Unit::nanoseconds};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::benchmarks::startup
