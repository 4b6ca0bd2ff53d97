#pragma once

#include "result/metric.h"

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

inline constexpr DeclaredStep kCreateStep{
    .name = "create", .rate = &kCreatesPerSecond, .time_per_gib = &kCreateNsPerGib};
inline constexpr DeclaredStep kDestroyStep{.name = "destroy",
                                           .is_charted = true,
                                           .rate = &kDestroysPerSecond,
                                           .time_per_gib = &kDestroyNsPerGib};

inline const result::Declaration kDeclared{
    .metrics = {&kCompleted, &kFailed, &kCreatesPerSecond, &kDestroysPerSecond, &kCeiling, &kLeaked,
                &kCreateNsPerGib, &kDestroyNsPerGib, &kPageFaultNsPerGib, &kFillNsPerGib,
                &kLockNsPerGib, &kPrefetchNsPerGib, &kCleanupNsPerGib, &kEmptyCleanupNsPerGib},
    .client_steps = {kCreateStep,
                     kDestroyStep,
                     {.name = "allocate"},
                     {.name = "export"},
                     {.name = "free"},
                     {.name = "page_fault", .time_per_gib = &kPageFaultNsPerGib},
                     {.name = "fill", .time_per_gib = &kFillNsPerGib},
                     {.name = "lock", .time_per_gib = &kLockNsPerGib},
                     {.name = "prefetch", .time_per_gib = &kPrefetchNsPerGib},
                     {.name = "cleanup", .time_per_gib = &kCleanupNsPerGib},
                     {.name = "empty_cleanup", .time_per_gib = &kEmptyCleanupNsPerGib}},
    .principal_step = kCreateStep.name,
    .probed = {"gpu_registration"}};

}  // namespace rdmascope::benchmarks::resource
