#pragma once

#include "datapath/loops/pass.h"
#include "flow/benchmark.h"
#include "result/result.h"
#include "traffic/metrics.h"

namespace rdmascope::benchmarks::bandwidth {

inline constexpr Metric kBytes{"bytes", Unit::bytes, Merge::sum};
inline constexpr Metric kMessagesPerSecond{"messages_per_second", Unit::per_second, Merge::rate,
                                           Better::more};
inline constexpr Metric kBytesPerSecond{"bytes_per_second", Unit::bytes_per_second, Merge::rate,
                                        Better::more};
inline constexpr Metric kBitsPerSecond{"bits_per_second", Unit::bits_per_second, Merge::rate};
inline constexpr Metric kClientBytesPerSecond{"client_bytes_per_second", Unit::bytes_per_second,
                                              Merge::rate, Better::more};
inline constexpr Metric kServerBytesPerSecond{"server_bytes_per_second", Unit::bytes_per_second,
                                              Merge::rate, Better::more};
/// Only perftest's stand-ins give it.
inline constexpr Metric kPeakBytesPerSecond{"peak_bytes_per_second", Unit::bytes_per_second};
inline constexpr Metric kLinkFraction{"link_fraction", Unit::fraction, Merge::mean};
inline constexpr Metric kPayloadCeiling{"payload_ceiling_bits_per_second", Unit::bits_per_second,
                                        Merge::rate};
inline constexpr Metric kPcieCeiling{"pcie_ceiling_bits_per_second", Unit::bits_per_second,
                                     Merge::rate};
/// Of the lower of those two.
inline constexpr Metric kCeilingFraction{"ceiling_fraction", Unit::fraction, Merge::mean};
inline constexpr Metric kClientCpuFraction{"client_cpu_fraction", Unit::fraction, Merge::mean};
inline constexpr Metric kServerCpuFraction{"server_cpu_fraction", Unit::fraction, Merge::mean};
inline constexpr Metric kClientCpuNs{"client_cpu_ns", Unit::nanoseconds, Merge::sum};
inline constexpr Metric kServerCpuNs{"server_cpu_ns", Unit::nanoseconds, Merge::sum};
inline constexpr Metric kSent{"sent", Unit::count, Merge::sum};
inline constexpr Metric kLostFraction{"lost_fraction", Unit::fraction, Merge::mean};
inline constexpr Metric kChurnedMessages{"churned_messages", Unit::count, Merge::sum};
inline constexpr Metric kChurnedMessagesPerSecond{"churned_messages_per_second", Unit::per_second,
                                                  Merge::rate, Better::more};
inline constexpr Metric kChurnedBytesPerSecond{"churned_bytes_per_second", Unit::bytes_per_second,
                                               Merge::rate, Better::more};
inline constexpr Metric kChurnRateRatio{"churn_rate_ratio", Unit::ratio};

inline const result::Declaration kDeclared{.metrics = {&kMessages,
                                                       &kBytes,
                                                       &kMessagesPerSecond,
                                                       &kBytesPerSecond,
                                                       &kBitsPerSecond,
                                                       &kClientBytesPerSecond,
                                                       &kServerBytesPerSecond,
                                                       &kPeakBytesPerSecond,
                                                       &kLinkFraction,
                                                       &kPayloadCeiling,
                                                       &kPcieCeiling,
                                                       &kCeilingFraction,
                                                       &kClientCpuFraction,
                                                       &kServerCpuFraction,
                                                       &kClientCpuNs,
                                                       &kServerCpuNs,
                                                       &kSent,
                                                       &traffic::kLost,
                                                       &result::kLossEvents,
                                                       &kLostFraction,
                                                       &traffic::kClientVerified,
                                                       &traffic::kClientCorrupt,
                                                       &traffic::kServerVerified,
                                                       &traffic::kServerCorrupt,
                                                       &traffic::kChurnPerSecond,
                                                       &kChurnedMessages,
                                                       &kChurnedMessagesPerSecond,
                                                       &kChurnedBytesPerSecond,
                                                       &kChurnRateRatio,
                                                       &traffic::kPrecision,
                                                       &traffic::kDroppedWarmUp,
                                                       &result::kOutages,
                                                       &result::kLongestOutage,
                                                       &result::kStalls,
                                                       &result::kLongestStall},
                                           .client_steps = {traffic::kChurnStep},
                                           .mesh = result::MatrixCell{&kBytesPerSecond},
                                           .probed = traffic::kProbed};

/// Warns where the window is not quite the time that the messages took.
void warn_about_window(result::Result& result, const datapath::Workload& work,
                       const datapath::Totals& totals);

/// Warns of a figure that the port cannot have carried. Both are in bits a second.
void warn_about_line_rate(result::Result& result, double measured, double line_rate,
                          bool is_one_host);

/// Warns if one direction's rate is near the `ceiling` of that end's PCIe `link`, and that is below
/// what the port carries.
void warn_about_pcie(result::Result& result, double measured, double ceiling, Side side,
                     const std::string& link);

extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::bandwidth
