#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "benchmarks/resource/limit.h"
#include "flow/progress.h"
#include "host/threads.h"

namespace rdmascope::benchmarks::resource {

/// The time in which any thread was at one step: from the first start to the last end of each
/// round, added up. Thread-safe; rounds come in order.
class ActiveTime {
 public:
  void cover(uint64_t round, uint64_t start, uint64_t end, uint64_t objects);

  uint64_t nanoseconds() const {
    const std::lock_guard lock(mutex_);
    return earlier_rounds_ns_ + (end_ - start_);
  }
  /// Each thread's own time from its first start to its last end, added up.
  uint64_t thread_nanoseconds() const {
    const std::lock_guard lock(mutex_);
    return thread_ns_;
  }
  uint64_t objects_in_last_round() const {
    const std::lock_guard lock(mutex_);
    return objects_;
  }

 private:
  mutable std::mutex mutex_;
  uint64_t round_ = 0;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  uint64_t objects_ = 0;
  uint64_t earlier_rounds_ns_ = 0;
  uint64_t thread_ns_ = 0;
};

/// What the threads of one measurement share. Rounds count from 1.
class ThreadGroup {
 public:
  ThreadGroup(const Options& chosen, Stop& run_stop, Progress& run_progress)
      : options(chosen), stop(run_stop), progress(run_progress) {}

  /// Waits for all threads.
  void barrier() { rendezvous_.arrive_and_wait(); }

  /// Ends the round's creating for all threads. The first refusal is the one kept.
  /// `is_of_create`: the timed call was refused, not what an object needs.
  void refuse(uint64_t round, Fault fault, bool is_of_create);
  bool is_refused(uint64_t round) const {
    return refused_round_.load(std::memory_order_relaxed) == round;
  }
  /// For one thread, while the others wait and still hold their objects.
  /// Decides whether the refusal is the ceiling that was sought, or a failure.
  void classify_refusal(const OpenedDevice& opened);
  /// `fault`, with the cause and remedy of the limit behind it, which is noted, if there is one.
  Fault name_limit(Fault fault, uint64_t held, const OpenedDevice& opened);

  /// The run ends after this round, and fails. The first failure is the one kept.
  void fail(Fault fault);
  std::optional<Fault> failure() const;

  const Options& options;
  Stop& stop;
  Progress& progress;
  profile::Profiler* profiler = nullptr;
  const uint64_t memory_reserve = choose_memory_reserve();
  ActiveTime creating;
  ActiveTime destroying;
  /// The limit that was met, and with how many objects alive.
  std::optional<ReachedLimit> limit;
  uint64_t held_at_limit = 0;
  /// The failure is that of a timed create.
  bool create_failed = false;
  /// Optional: called once all objects of a round are alive.
  std::function<void()> while_holding;

 private:
  host::Rendezvous rendezvous_{options.common.threads, stop};
  std::atomic<uint64_t> refused_round_ = 0;
  mutable std::mutex mutex_;
  Fault refusal_;
  bool refusal_is_of_create_ = false;
  std::optional<Fault> failure_;
};

/// Asks for Enter, and waits for it or for the end of standard input.
void wait_for_enter(std::string_view before, const Progress& progress, const Stop& stop);

}  // namespace rdmascope::benchmarks::resource
