#pragma once

#include "benchmarks/resource/pool.h"
#include "benchmarks/resource/population.h"
#include "benchmarks/resource/thread_group.h"
#include "host/cpu_wait.h"

namespace rdmascope::benchmarks::resource {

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
  host::CpuWait cpu_wait;
  uint64_t rounds_begun() const { return round_; }

 private:
  void warm_up();
  void run_round();
  void create_all();
  void create_batch();
  /// The first timing is of this thread's object number `own`, and the others go up or down.
  void record(std::span<const Timing> timings, uint64_t own, int direction,
              PopulationRecorder& step, RunningStats& interval);
  void note_cpu_wait() { cpu_wait = host::CpuWait::now() - cpu_wait_before_; }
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

  host::CpuWait cpu_wait_before_;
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
