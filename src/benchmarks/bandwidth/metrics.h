#pragma once

#include "traffic/metrics.h"

namespace rdmascope::benchmarks::bandwidth {

inline constexpr Metric kBytes{"bytes", Unit::bytes, Better::neither, Merge::sum};
inline constexpr Metric kMessagesPerSecond{"messages_per_second", Unit::per_second, Better::more,
                                           Merge::rate};
inline constexpr Metric kBytesPerSecond{"bytes_per_second", Unit::bytes_per_second, Better::more,
                                        Merge::rate};
inline constexpr Metric kBitsPerSecond{"bits_per_second", Unit::bits_per_second, Better::neither,
                                       Merge::rate};
inline constexpr Metric kClientBytesPerSecond{"client_bytes_per_second", Unit::bytes_per_second,
                                              Better::more, Merge::rate};
inline constexpr Metric kServerBytesPerSecond{"server_bytes_per_second", Unit::bytes_per_second,
                                              Better::more, Merge::rate};
/// Only perftest's stand-ins give it.
inline constexpr Metric kPeakBytesPerSecond{"peak_bytes_per_second", Unit::bytes_per_second};
inline constexpr Metric kLinkFraction{"link_fraction", Unit::fraction, Better::neither,
                                      Merge::mean};
inline constexpr Metric kPayloadCeiling{"payload_ceiling_bits_per_second", Unit::bits_per_second,
                                        Better::neither, Merge::rate};
inline constexpr Metric kPcieCeiling{"pcie_ceiling_bits_per_second", Unit::bits_per_second,
                                     Better::neither, Merge::rate};
inline constexpr Metric kClientCpuFraction{"client_cpu_fraction", Unit::fraction, Better::neither,
                                           Merge::mean};
inline constexpr Metric kServerCpuFraction{"server_cpu_fraction", Unit::fraction, Better::neither,
                                           Merge::mean};
inline constexpr Metric kClientCpuNs{"client_cpu_ns", Unit::nanoseconds, Better::neither,
                                     Merge::sum};
inline constexpr Metric kServerCpuNs{"server_cpu_ns", Unit::nanoseconds, Better::neither,
                                     Merge::sum};
inline constexpr Metric kSent{"sent", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kLostFraction{"lost_fraction", Unit::fraction, Better::neither,
                                      Merge::mean};
inline constexpr Metric kChurnedMessages{"churned_messages", Unit::count, Better::neither,
                                         Merge::sum};
inline constexpr Metric kChurnedMessagesPerSecond{"churned_messages_per_second", Unit::per_second,
                                                  Better::more, Merge::rate};
inline constexpr Metric kChurnedBytesPerSecond{"churned_bytes_per_second", Unit::bytes_per_second,
                                               Better::more, Merge::rate};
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
                                                       &kClientCpuFraction,
                                                       &kServerCpuFraction,
                                                       &kClientCpuNs,
                                                       &kServerCpuNs,
                                                       &kSent,
                                                       &traffic::kLost,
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

}  // namespace rdmascope::benchmarks::bandwidth
