#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "datapath/loops/live_counts.h"
#include "host/counters.h"
#include "verbs/port.h"

namespace rdmascope {

/// One for each of an end's workers.
using WorkerCounts = std::deque<datapath::LiveCounts>;

/// Reads one end's workers and its port's counters once an interval, on a thread of its own. So an
/// interval ends on time even when no message moves, and no worker waits for what is made of it.
class IntervalReader {
 public:
  struct Sample : datapath::LiveCounts::Reading {
    /// By the Clock.
    uint64_t start = 0;
    uint64_t end = 0;
    /// Without the pauses between passes.
    uint64_t measured_ns = 0;
    host::Counters counters;
    bool is_last = false;
  };
  struct Schedule {
    Duration period;
    /// How much of the first interval has passed when it starts.
    Duration phase{};
    FIELDS(period, phase)
  };

  IntervalReader(const Schedule& schedule, std::function<void(const Sample&)> take)
      : schedule_(schedule), take_(std::move(take)), thread_([this] { run(); }) {}

  ~IntervalReader() { finish(); }

  /// These take the place of any earlier ones, whose workers have ended. An interval that ends
  /// with all of `planned` measured waits for the last messages.
  void follow(std::shared_ptr<WorkerCounts> counts, const verbs::Port& port, Duration planned = {});
  /// The first call starts the first interval.
  void resume();
  void pause();
  /// Takes the last sample, and returns once that is done.
  void finish();

  /// By the Clock; 0 until there is one.
  uint64_t start() const;
  uint64_t last_message() const;

 private:
  void run();
  bool await_end_of_interval(std::unique_lock<std::mutex>& lock);
  uint64_t measured_until(uint64_t time) const;
  Sample read();

  const Schedule schedule_;
  const std::function<void(const Sample&)> take_;
  // Set once, before the start.
  std::optional<verbs::Port> port_;
  host::Counters counters_;

  mutable std::mutex mutex_;  // guards those below
  std::condition_variable changed_;
  std::shared_ptr<WorkerCounts> counts_;
  Duration planned_{};
  Sample next_;
  uint64_t start_ = 0;
  uint64_t paused_since_ = 0;
  uint64_t paused_ns_ = 0;
  uint64_t sampled_ns_ = 0;
  bool is_finishing_ = false;
  std::thread thread_;
};

}  // namespace rdmascope
