#pragma once

#include "traffic/metrics.h"

namespace rdmascope::benchmarks::latency {

inline constexpr Metric kMessagesPerSecond{"messages_per_second", Unit::per_second, Better::more};
inline constexpr Metric kOneWayEstimateNs{"one_way_estimate_ns", Unit::nanoseconds};
inline constexpr Metric kClientCyclesPerSecond{"client_cycles_per_second", Unit::per_second};
inline constexpr Metric kServerCyclesPerSecond{"server_cycles_per_second", Unit::per_second};
inline constexpr Metric kChurnMeanRatio{"churn_mean_ratio", Unit::ratio};
inline constexpr Metric kChurnP50Ratio{"churn_p50_ratio", Unit::ratio};
inline constexpr Metric kChurnP99Ratio{"churn_p99_ratio", Unit::ratio};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::benchmarks::latency
