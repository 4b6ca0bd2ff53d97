#include "datapath/loops/waiter.h"

#include <sched.h>

#include <utility>

#include "base/clock.h"

namespace rdmascope::datapath {

Duration Waiter::look(uint64_t wake_at) {
  // The end of a pass comes over the control channel, which raises no completion event.
  constexpr Duration kLongestSleep = 20ms;
  // A timer fires late, so the last of a paced wait is spun.
  constexpr uint64_t kTimerSlack = 100'000;
  // By now the peer may be waiting for this very CPU, and a system call no longer shows.
  constexpr uint64_t kLongSpin = 500'000;

  until_look_ = spins_per_look_;
  stop_.check();
  const uint64_t now = Clock::now();
  if (silent_since_ == 0) silent_since_ = now;
  if (method_ == Method::yield || (method_ == Method::spin && now > silent_since_ + kLongSpin)) {
    sched_yield();
  }
  if (method_ == Method::sleep && wake_at > now + kTimerSlack) {
    const uint64_t wait = std::min(wake_at - now - kTimerSlack, nanoseconds(kLongestSleep));
    completions_.sleep(Deadline::after(Duration(wait)), stop_);
  }
  // Only up to the last look is it known that nothing came: this thread may have been stopped
  // since.
  const uint64_t polled_after = std::exchange(last_look_, now);
  return Duration(polled_after > silent_since_ ? polled_after - silent_since_ + 1 : 1);
}

}  // namespace rdmascope::datapath
