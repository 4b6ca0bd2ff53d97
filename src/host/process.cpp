#include "host/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

namespace rdmascope::host {
namespace {

// A signal handler takes no argument. Only it reads this: everything else is handed the Interrupt.
std::atomic<Interrupt*> raised_by_signals = nullptr;
// `timeout` and launchers signal the process and its group, so two in a row count as one.
SharedDeadline counts_as_first_signal;

void on_interruption(int signal) {
  const int saved_errno = errno;
  Interrupt& interrupt = *raised_by_signals;
  if (!interrupt.is_raised()) {
    counts_as_first_signal.set(Deadline::after(1s));
    interrupt.raise(signal);
  } else if (counts_as_first_signal.expired()) {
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

Child::Child(const std::function<int()>& work) {
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw call_error("could not start a process", {"fork", CallKind::starts_task});
  if (pid_ > 0) return;
  int exit_code = 1;
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) exit_code = work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  std::fflush(nullptr);
  _exit(exit_code);
}

Child::~Child() {
  signal(SIGKILL);
  wait(Deadline::after(5s));
}

void Child::signal(int number) const {
  if (!status_) kill(pid_, number);
}

std::optional<int> Child::wait(Deadline deadline) {
  for (Duration pause = 200us; !status_; pause = std::min<Duration>(pause * 2, 10ms)) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (deadline.expired()) {
      break;
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  return status_;
}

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
