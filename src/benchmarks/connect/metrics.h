#pragma once

#include "run/metrics.h"

namespace rdmascope::benchmarks::connect {

inline constexpr Metric kConnectionsPerSecond{"connections_per_second", Unit::per_second,
                                              Better::more, Merge::rate, &kCompleted};
inline constexpr Metric kHighestRatePerSecond{"highest_rate_per_second", Unit::per_second,
                                              Better::more};
inline constexpr Metric kResolveRetries{"resolve_retries"};
inline constexpr Metric kBatches{"batches"};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::benchmarks::connect
