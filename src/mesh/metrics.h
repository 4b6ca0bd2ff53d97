#pragma once

#include "run/metrics.h"

namespace rdmascope::mesh {

/// What a mesh's result has as its `benchmark`. Its parameter of that name says what the flows ran.
inline constexpr std::string_view kResultName = "mesh";

inline constexpr Metric kEndpoints{"endpoints"};
inline constexpr Metric kRounds{"rounds"};
inline constexpr Metric kFlows{"flows"};
inline constexpr Metric kFailedFlows{"failed_flows"};
inline constexpr Metric kSkippedFlows{"skipped_flows"};
inline constexpr Metric kRepeatedFlows{"repeated_flows"};
inline constexpr Metric kClearedFlows{"cleared_flows"};
inline constexpr Metric kUndecidedFlows{"undecided_flows"};
inline constexpr Metric kStartSpreadNs{"start_spread_ns", Unit::nanoseconds};

/// Beside the steps of the flows' benchmark, and those of its metrics that merge.
inline const result::Declaration kDeclared{
    .metrics = {&kEndpoints, &kRounds, &kFlows, &kFailedFlows, &kSkippedFlows, &kRepeatedFlows,
                &kClearedFlows, &kUndecidedFlows, &kStartSpreadNs}};

}  // namespace rdmascope::mesh
