#include "host/signals.h"

#include <csignal>

#include "base/stop.h"

namespace rdmascope::host {
namespace {

// A signal handler takes no argument. Only it reads this: everything else is handed the Interrupt.
Interrupt* raised_by_signals = nullptr;

void on_interruption(int signal) {
  // `timeout` and launchers signal the process and its group, which is no sign of impatience.
  static std::atomic<int64_t> first_ns = 0;
  const int saved_errno = errno;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  if (!raised_by_signals->is_raised()) {
    first_ns = now_ns;
    raised_by_signals->raise(signal);
  } else if (Duration(now_ns - first_ns) > 1s) {
    _exit(128 + signal);
  }
  errno = saved_errno;
}

void handle_interruptions(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
}

}  // namespace

const Interrupt& catch_interruptions() {
  // Never destroyed, since a signal may come while the process exits.
  raised_by_signals = new Interrupt;
  handle_interruptions(on_interruption);
  return *raised_by_signals;
}

const Interrupt& ignore_interruptions() {
  handle_interruptions(SIG_IGN);
  return Interrupt::never();
}

}  // namespace rdmascope::host
