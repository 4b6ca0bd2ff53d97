#include "host/signals.h"

#include <csignal>

#include "base/stop.h"

namespace rdmascope::host {
namespace {

void on_interruption(int signal) {
  // `timeout` and launchers signal the process and its group, which is no sign of impatience.
  static std::atomic<int64_t> first_ns = 0;
  const int saved_errno = errno;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  if (Stop::interruption() == 0) {
    first_ns = now_ns;
    Stop::interrupt(signal);
  } else if (Duration(now_ns - first_ns) > 1s) {
    _exit(128 + signal);
  }
  errno = saved_errno;
}

void handle_interruptions(void (*handler)(int)) {
  Stop::reset_interruption();
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
}

}  // namespace

void catch_interruptions() { handle_interruptions(on_interruption); }

void ignore_interruptions() { handle_interruptions(SIG_IGN); }

}  // namespace rdmascope::host
