#pragma once

#include "result/metric.h"

namespace rdmascope {

using result::Better;
using result::DeclaredStep;
using result::Merge;
using result::Metric;
using result::Unit;

// The counts that several benchmarks have.
inline constexpr Metric kCompleted{"completed", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kFailed{"failed", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kMessages{"messages", Unit::count, Better::neither, Merge::sum};

}  // namespace rdmascope
