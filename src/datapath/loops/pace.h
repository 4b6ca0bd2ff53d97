#pragma once

#include <algorithm>
#include <cstdint>

namespace rdmascope::datapath {

/// When each of a thread's messages is due. The first is due one gap after the start, so that a
/// run of any length keeps to the rate.
class Pace {
 public:
  Pace() = default;
  /// A rate of 0 paces nothing. `lead`, a fraction of a gap, lets threads take turns.
  Pace(double per_second, uint64_t start, double lead = 0)
      : gap_(per_second > 0 ? 1e9 / per_second : 0), lead_(lead), start_(start) {}

  explicit operator bool() const { return gap_ > 0; }
  uint64_t gap_ns() const { return static_cast<uint64_t>(gap_); }
  /// The time at which this many more are due.
  uint64_t due(uint64_t more = 1) const {
    const double gaps = static_cast<double>(taken_ + more) - lead_;
    return start_ + postponed_ + static_cast<uint64_t>(gaps * gap_);
  }
  /// How many more are due by then.
  uint64_t due_by(uint64_t time) const {
    if (gap_ == 0 || time < due()) return 0;
    const auto more = static_cast<uint64_t>(static_cast<double>(time - due()) / gap_) + 1;
    return due(more + 1) <= time ? more + 1 : more;  // The division may have rounded down.
  }
  void take(uint64_t messages = 1) { taken_ += messages; }
  /// Stops the schedule for a wait of the program's own.
  void postpone(uint64_t wait_ns) { postponed_ += wait_ns; }
  /// Carries the schedule over a pause, as if it had started then.
  void move_start(uint64_t start) { start_ = start; }

 private:
  double gap_ = 0;
  double lead_ = 0;
  uint64_t start_ = 0;
  uint64_t postponed_ = 0;
  uint64_t taken_ = 0;
};

/// What became of the messages that fell due while an earlier one was in flight.
struct Backlog {
  uint64_t queued = 0;
  uint64_t last_wait_ns = 0;
  uint64_t longest_wait_ns = 0;
  /// Those that were due when the run ended, and were never sent.
  uint64_t unsent = 0;
  /// In a run that was cut off: how long the oldest message without an answer had waited.
  uint64_t overdue_ns = 0;

  void merge(const Backlog& other) {
    queued += other.queued;
    last_wait_ns = std::max(last_wait_ns, other.last_wait_ns);
    longest_wait_ns = std::max(longest_wait_ns, other.longest_wait_ns);
    unsent += other.unsent;
    overdue_ns = std::max(overdue_ns, other.overdue_ns);
  }
  /// Most of the `sent` had to wait, and the wait had not been worked off by the end.
  bool grew(uint64_t sent) const {
    return 2 * queued > sent && 2 * last_wait_ns >= longest_wait_ns;
  }
};

}  // namespace rdmascope::datapath
