#pragma once

#include "traffic/metrics.h"

namespace rdmascope::benchmarks::latency {

inline constexpr Metric kMessagesPerSecond{"messages_per_second", Unit::per_second, Better::more,
                                           Merge::rate};
inline constexpr Metric kOneWayEstimateNs{"one_way_estimate_ns", Unit::nanoseconds};
inline constexpr Metric kUnsent{"unsent", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kClientCyclesPerSecond{"client_cycles_per_second", Unit::per_second,
                                               Better::neither, Merge::highest};
inline constexpr Metric kServerCyclesPerSecond{"server_cycles_per_second", Unit::per_second,
                                               Better::neither, Merge::highest};
inline constexpr Metric kChurnMeanRatio{"churn_mean_ratio", Unit::ratio};
inline constexpr Metric kChurnP50Ratio{"churn_p50_ratio", Unit::ratio};
inline constexpr Metric kChurnP99Ratio{"churn_p99_ratio", Unit::ratio};
inline constexpr Metric kLoadMeanRatio{"load_mean_ratio", Unit::ratio};
inline constexpr Metric kLoadP50Ratio{"load_p50_ratio", Unit::ratio};
inline constexpr Metric kLoadP99Ratio{"load_p99_ratio", Unit::ratio};

inline constexpr DeclaredStep kRoundTrip{"round_trip"};
inline constexpr DeclaredStep kPostToReply{"post_to_reply"};
inline constexpr DeclaredStep kPost{"post"};
inline constexpr DeclaredStep kPostToCompletion{"post_to_completion"};
inline constexpr DeclaredStep kArrivalGap{"arrival_gap"};
inline constexpr DeclaredStep kChurnedRoundTrip{
    .name = "churned_round_trip", .label = "round trip, under churn", .is_charted = true};
inline constexpr DeclaredStep kChurnedPost{"churned_post", "post, under churn"};
inline constexpr DeclaredStep kChurnedPostToCompletion{"churned_post_to_completion",
                                                       "post to completion, under churn"};
inline constexpr DeclaredStep kChurnedArrivalGap{"churned_arrival_gap", "arrival gap, under churn"};
inline constexpr DeclaredStep kLoadedRoundTrip{
    .name = "loaded_round_trip", .label = "round trip, under load", .is_charted = true};

inline const result::Declaration kDeclared{
    .metrics = {&kMessages,
                &kMessagesPerSecond,
                &kOneWayEstimateNs,
                &kUnsent,
                &traffic::kLost,
                &traffic::kClientVerified,
                &traffic::kClientCorrupt,
                &traffic::kServerVerified,
                &traffic::kServerCorrupt,
                &kClientCyclesPerSecond,
                &kServerCyclesPerSecond,
                &traffic::kChurnPerSecond,
                &kChurnMeanRatio,
                &kChurnP50Ratio,
                &kChurnP99Ratio,
                &traffic::kLoadBytesPerSecond,
                &kLoadMeanRatio,
                &kLoadP50Ratio,
                &kLoadP99Ratio,
                &traffic::kPrecision,
                &traffic::kDroppedWarmUp,
                &result::kOutages,
                &result::kLongestOutage,
                &result::kStalls,
                &result::kLongestStall},
    .client_steps = {kRoundTrip, kPostToReply, kPost, kPostToCompletion, traffic::kChurnStep,
                     kChurnedRoundTrip, kChurnedPost, kChurnedPostToCompletion, kLoadedRoundTrip},
    .server_steps = {kArrivalGap, kChurnedArrivalGap, kPost, kPostToCompletion, kChurnedPost,
                     kChurnedPostToCompletion},
    .principal_step = kRoundTrip.name,
    .mesh = result::MatrixCell{.caption = "p50 round trip"},
    .probed = traffic::kProbed};

}  // namespace rdmascope::benchmarks::latency
