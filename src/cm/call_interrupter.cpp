#include "cm/call_interrupter.h"

#include <csignal>

#include "base/deadline.h"

namespace rdmascope::cm {

CallInterrupter::CallInterrupter() {
  struct sigaction action {};  // without SA_RESTART
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGURG, &action, nullptr);
  watcher_ = std::thread([this] { watch(); });
}

CallInterrupter::~CallInterrupter() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_one();
  watcher_.join();
}

void CallInterrupter::watch() {
  std::unique_lock lock(mutex_);
  uint64_t last_seen = 0;
  while (!ending_.wait_for(lock, 100ms, [this] { return is_ending_; })) {
    uint64_t call = call_.load(std::memory_order_acquire);
    const uint64_t seen = call & ~kSignalled;
    if (seen != 0 && seen == last_seen && call_.compare_exchange_strong(call, call | kSignalled)) {
      pthread_kill(thread_, SIGURG);
    }
    last_seen = seen;
  }
}

// Once the lock is free the signal has been sent, and any system call takes delivery of it.
void CallInterrupter::absorb_signal() {
  const int saved_errno = errno;
  const std::lock_guard lock(mutex_);
  sched_yield();
  errno = saved_errno;
}

}  // namespace rdmascope::cm
