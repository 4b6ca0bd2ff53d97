#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "benchmarks/resource/limit.h"
#include "benchmarks/resource/pool.h"
#include "flow/progress.h"
#include "host/thread_usage.h"
#include "host/threads.h"
#include "stats/recorder.h"

namespace rdmascope::benchmarks::resource {

/// One step's samples, kept apart by how many objects were alive: 1 to 10, 11 to 30, 31 to 100,
/// 101 to 300, and so on.
class PopulationRecorder {
 public:
  struct Band {
    uint64_t first;
    uint64_t last;
    stats::Recorder recorder;
  };

  /// Adds the bands up to `population` now, so that at() need not allocate.
  void reserve(uint64_t population) {
    if (bands_.empty()) bands_.push_back({1, 10});
    while (bands_.back().last < population) {
      const uint64_t last = bands_.back().last;
      bands_.push_back({last + 1, last % 3 == 0 ? last / 3 * 10 : last * 3});
    }
  }

  /// For an operation on the object that makes `population`, from 1.
  stats::Recorder& at(uint64_t population) { return band_of(population).recorder; }
  Band& band_of(uint64_t population) {
    if (current_ == nullptr || population < current_->first || population > current_->last) {
      reserve(population);
      current_ = &*std::ranges::lower_bound(bands_, population, {}, &Band::last);
    }
    return *current_;
  }

  void merge(const PopulationRecorder& other) {
    for (const Band& band : other.bands_) at(band.first).merge(band.recorder);
  }
  const std::deque<Band>& bands() const { return bands_; }
  stats::Recorder total() const {
    stats::Recorder all;
    for (const Band& band : bands_) all.merge(band.recorder);
    return all;
  }

 private:
  std::deque<Band> bands_;
  Band* current_ = nullptr;
};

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

/// Count, sum and extremes: enough for an interval or a thread.
struct RunningStats {
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t min = 0;
  uint64_t max = 0;

  void add(uint64_t sample) {
    min = count++ == 0 ? sample : std::min(min, sample);
    max = std::max(max, sample);
    sum += sample;
  }
  result::Times times() const {
    return count == 0 ? result::Times() : result::Times{count, sum, min, max};
  }
};

/// One thread of a measurement. In each round all threads create together, then destroy together.
class alignas(128) Worker {
 public:
  Worker(ThreadGroup& group, size_t thread);

  /// Everything that it made is destroyed when it returns or throws, unless a signal left no time.
  void run(std::shared_ptr<const OpenedDevice> opened);

  // What it measured.
  PopulationRecorder creates;
  PopulationRecorder destroys;
  SideSteps side_steps;
  std::vector<result::ThreadTimes> intervals;
  host::ThreadUsage cpu_wait;
  uint64_t rounds_begun() const { return round_; }

 private:
  void warm_up();
  void run_round();
  void create_all();
  void create_batch();
  /// The first timing is of this thread's object number `own`, and the others go up or down.
  void record(std::span<const Timing> timings, uint64_t own, int direction,
              PopulationRecorder& step, RunningStats& interval);
  void note_cpu_wait() { cpu_wait = host::ThreadUsage::now() - cpu_wait_before_; }
  void hold();
  void destroy_all();
  void report_progress(uint64_t now);
  void report_interval(uint64_t now);
  /// Adds the figures since the last one to `intervals`, and starts anew.
  void end_interval(uint64_t now);
  Fault refusal(int error_number) const;
  Fault destroy_failure(int error_number) const;

  /// Threads keep in step, so this thread's objects tell how many all of them hold.
  uint64_t population(uint64_t own) const {
    return (own - 1) * options_.common.threads + thread_ + 1;
  }

  ThreadGroup& group_;
  const Options& options_;
  const Kind& kind_;
  size_t thread_;
  uint64_t share_;
  std::shared_ptr<const OpenedDevice> opened_;
  std::unique_ptr<Pool> pool_;
  uint64_t round_ = 0;
  uint64_t held_ = 0;
  uint64_t first_start_ = 0;  // of the half round; 0 until it has a sample
  uint64_t last_end_ = 0;

  host::ThreadUsage cpu_wait_before_;
  uint64_t started_ = 0;
  uint64_t next_progress_ = 0;
  uint64_t next_memory_check_ = 0;
  uint64_t next_interval_ = 0;
  profile::Profiler* profiler_ = nullptr;
  uint64_t unreported_ = 0;
  RunningStats interval_creates_;
  RunningStats interval_destroys_;
};

}  // namespace rdmascope::benchmarks::resource
