#pragma once

#include "run/metrics.h"

namespace rdmascope::benchmarks::check {

inline constexpr Metric kCorrupt{"corrupt", Unit::count, Better::neither, Merge::sum};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::benchmarks::check
