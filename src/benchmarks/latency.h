#pragma once

#include "datapath/loops/pace.h"
#include "flow/benchmark.h"
#include "result/result.h"
#include "traffic/metrics.h"

namespace rdmascope::benchmarks::latency {

inline constexpr Metric kMessagesPerSecond{"messages_per_second", Unit::per_second, Merge::rate,
                                           Better::more};
inline constexpr Metric kOneWayEstimateNs{"one_way_estimate_ns", Unit::nanoseconds};
inline constexpr Metric kUnsent{"unsent", Unit::count, Merge::sum};
inline constexpr Metric kClientCyclesPerSecond{"client_cycles_per_second", Unit::per_second,
                                               Merge::highest};
inline constexpr Metric kServerCyclesPerSecond{"server_cycles_per_second", Unit::per_second,
                                               Merge::highest};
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
                &result::kLossEvents,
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

/// Says where `round_trips` include a wait for their turn, and where a wait is in no sample.
void report_backlog(result::Result& result, std::optional<uint64_t> rate,
                    const datapath::Backlog& backlog, const result::Step& round_trips);

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::latency
