#include "host/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "base/error.h"

namespace rdmascope::host {

Child::Child(const std::function<int()>& work) {
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw call_error("could not start a process", "fork");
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

}  // namespace rdmascope::host
