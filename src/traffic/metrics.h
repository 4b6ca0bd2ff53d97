#pragma once

#include "result/metric.h"

namespace rdmascope::traffic {

inline constexpr Metric kLost{"lost", Unit::count, Merge::sum};
inline constexpr Metric kClientVerified{"client_verified", Unit::count, Merge::sum};
inline constexpr Metric kClientCorrupt{"client_corrupt", Unit::count, Merge::sum};
inline constexpr Metric kServerVerified{"server_verified", Unit::count, Merge::sum};
inline constexpr Metric kServerCorrupt{"server_corrupt", Unit::count, Merge::sum};
inline constexpr Metric kChurnPerSecond{"churn_per_second", Unit::per_second, Merge::rate,
                                        Better::more};
inline constexpr Metric kPrecision{"precision", Unit::fraction};
inline constexpr Metric kDroppedWarmUp{"dropped_warmup_ns", Unit::nanoseconds};
inline constexpr Metric kLoadBytesPerSecond{"load_bytes_per_second", Unit::bytes_per_second,
                                            Merge::rate, Better::more};

inline constexpr DeclaredStep kChurnStep{.name = "churn", .label = "one cycle of churn"};

inline const std::vector<std::string_view> kProbed{"inline",
                                                   "batch",
                                                   "signal_every",
                                                   "depth",
                                                   "receive_depth",
                                                   "gpu_registration",
                                                   "relaxed_ordering",
                                                   "no_relaxed_ordering",
                                                   "post",
                                                   "ece"};

}  // namespace rdmascope::traffic
