#pragma once

#include <cstdint>

#include "base/deadline.h"

namespace rdmascope {

/// While one exists, Clock::now() on its thread reads simulated time. Deadlines keep the real time.
class SimulatedClock {
 public:
  static constexpr uint64_t kStart = 1'000'000'000'000;

  /// Each reading moves it on by `tick`, so that a loop that waits for a time comes to an end.
  explicit SimulatedClock(Duration tick = 0ns);
  SimulatedClock(const SimulatedClock&) = delete;
  SimulatedClock& operator=(const SimulatedClock&) = delete;
  ~SimulatedClock();

  /// Looks without moving it.
  uint64_t time() const { return time_; }
  void set(uint64_t time) { time_ = time; }
  void advance(Duration by) { time_ += nanoseconds(by); }
  /// What a FakeDevice adds for each poll, for a loop that spins without reading the clock.
  void set_poll_time(Duration time) { poll_time_ = time; }
  void note_poll() { advance(poll_time_); }
  /// The first reading at or after `time` leaps by `length`, as if the process had been stopped.
  void stall(uint64_t time, Duration length) {
    stall_at_ = time;
    stall_length_ = length;
  }
  uint64_t read();

 private:
  Duration tick_;
  Duration poll_time_{};
  uint64_t time_ = kStart;
  uint64_t stall_at_ = UINT64_MAX;
  Duration stall_length_{};
};

}  // namespace rdmascope
