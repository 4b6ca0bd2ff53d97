#pragma once

#include <functional>
#include <thread>

#include "base/stop.h"

namespace rdmascope::host {

/// The deadline of calls that have none: a verbs call can sleep in its driver for ever, and nothing
/// can take it back. While a watchdog lives, such a call ends the process. It only looks at the
/// threads from outside, so a measured loop does nothing for it.
class Watchdog {
 public:
  /// Once a thread has slept in one call for `timeout`, or for 800 ms after a signal to end,
  /// `on_stuck` gets the fault, on the watchdog's thread, and gives the exit code.
  Watchdog(Duration timeout, const Interrupt& interrupt, std::function<int(const Fault&)> on_stuck);
  ~Watchdog() { raise_event(stopped_.get()); }

 private:
  Descriptor stopped_ = make_event();
  std::jthread thread_;
};

}  // namespace rdmascope::host
