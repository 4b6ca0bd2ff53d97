#pragma once

#include "run/metrics.h"

namespace rdmascope::benchmarks::resource {

inline constexpr Metric kCreatesPerSecond{"creates_per_second", Unit::per_second, Better::more};
inline constexpr Metric kDestroysPerSecond{"destroys_per_second", Unit::per_second, Better::more};
inline constexpr Metric kCeiling{"ceiling"};
inline constexpr Metric kLeaked{"leaked"};
inline constexpr Metric kCreateNsPerGib{"create_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kDestroyNsPerGib{"destroy_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kPageFaultNsPerGib{"page_fault_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kFillNsPerGib{"fill_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kLockNsPerGib{"lock_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kPrefetchNsPerGib{"prefetch_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kCleanupNsPerGib{"cleanup_ns_per_gib", Unit::nanoseconds_per_gib};
inline constexpr Metric kEmptyCleanupNsPerGib{"empty_cleanup_ns_per_gib",
                                              Unit::nanoseconds_per_gib};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::benchmarks::resource
