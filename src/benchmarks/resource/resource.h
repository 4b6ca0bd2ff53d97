#pragma once

#include "benchmarks/resource/worker.h"
#include "flow/benchmark.h"
#include "flow/session.h"
#include "result/metric.h"

namespace rdmascope::benchmarks::resource {

inline constexpr Metric kCreatesPerSecond{"creates_per_second", Unit::per_second, Merge::none,
                                          Better::more};
inline constexpr Metric kDestroysPerSecond{"destroys_per_second", Unit::per_second, Merge::none,
                                           Better::more};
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

/// Creates and destroys one point's objects on all its threads, in this process.
class Measurement {
 public:
  /// `endpoint` is null for a kind that needs no device.
  Measurement(const Options& options, const verbs::Endpoint* endpoint, Stop& stop,
              Progress& progress);

  void use_profiler(profile::Profiler* profiler) { group_.profiler = profiler; }
  /// `while_holding`, if given, is called once a round's objects are all alive. Throws.
  void run(const host::Placement& placement, std::function<void()> while_holding = {});
  bool has_failed() const { return group_.failure().has_value(); }

  /// Writes what was measured so far. No thread may be measuring.
  void publish(result::Result& result) const;

 private:
  const Options& options_;
  const verbs::Endpoint* endpoint_;
  ThreadGroup group_;
  std::deque<Worker> workers_;
};

/// Fills in the metrics that follow from a result's steps, and from the time that creating and
/// destroying took.
void derive_metrics(const Options& options, uint64_t creating_ns, uint64_t destroying_ns,
                    result::Result& result);

/// --destroy crash. In each iteration a child creates the objects and is killed. The step
/// `cleanup` runs from the signal until the kernel has ended the child; `empty_cleanup` is the same
/// for a child that holds only what the objects rest on. Throws if an object outlives the child.
void measure_crashes(const Options& options, Session& session);

/// What verbs objects cost to create and to destroy.
extern const Benchmark kBenchmark;

}  // namespace rdmascope::benchmarks::resource
