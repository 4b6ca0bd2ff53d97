#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/deadline.h"

namespace rdmascope::cm {

/// When there is no use in starting more connections. A failure leaves --timeout for something to
/// work, and a silence leaves a second. No later failure or silence adds to what is left.
/// Times are the Clock's; `moves` says how far a connection has come.
class GiveUpRule {
 public:
  explicit GiveUpRule(Duration timeout) : timeout_(timeout) {}

  bool has_given_up() const { return has_given_up_; }
  Duration longest_silence() const {
    return was_silent_ ? std::min<Duration>(timeout_, 1s) : timeout_;
  }

  /// Whatever the peer says, a rejection too, shows that it lives.
  void note_answer() {
    deadline_ = kNever;
    was_silent_ = false;
    has_given_up_ = false;
  }

  /// A phased run has no answers until its last phase, so a step that works again must count too.
  void note_passed(uint8_t moves) {
    if (moves >= furthest_failure_) deadline_ = kNever;
  }

  void note_failure(uint8_t moves, uint64_t now) {
    furthest_failure_ = deadline_ == kNever ? moves : std::max(furthest_failure_, moves);
    if (now > deadline_) has_given_up_ = true;
    deadline_ = std::min(deadline_, now + nanoseconds(timeout_));
  }

  /// After the failures of the connections that waited through it.
  void note_silence(uint64_t now) {
    if (std::exchange(was_silent_, true)) has_given_up_ = true;
    deadline_ = std::min(deadline_, now + nanoseconds(longest_silence()));
  }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  Duration timeout_;
  uint64_t deadline_ = kNever;
  uint8_t furthest_failure_ = 0;  // since the deadline was set
  bool was_silent_ = false;
  bool has_given_up_ = false;
};

}  // namespace rdmascope::cm
