#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/deadline.h"

namespace rdmascope::cm {

/// Gives a blocking call a deadline without the poll() before it, which would cost every
/// connection system calls of ours. A call that has blocked for 100 to 200 ms gets a signal, and
/// fails with EINTR. The signal never reaches any other call.
class CallInterrupter {
 public:
  CallInterrupter() {
    struct sigaction action {};  // without SA_RESTART
    action.sa_handler = [](int /*signal*/) {};
    sigaction(SIGURG, &action, nullptr);
  }

  /// Around the call, on the thread that makes it. They leave errno alone.
  void enter() {
    thread_.store(pthread_self(), std::memory_order_relaxed);
    call_.store(calls_ += 2, std::memory_order_release);
  }
  void leave() {
    if ((call_.exchange(0) & kSignalled) != 0) absorb_signal();
  }

 private:
  static constexpr uint64_t kSignalled = 1;

  void watch(const std::stop_token& end) {
    std::unique_lock lock(mutex_);
    uint64_t last_seen = 0;
    while (!ending_.wait_for(lock, end, 100ms, [&] { return end.stop_requested(); })) {
      uint64_t call = call_.load(std::memory_order_acquire);
      const uint64_t seen = call & ~kSignalled;
      if (seen != 0 && seen == last_seen && call_.compare_exchange_strong(call, call | kSignalled))
        pthread_kill(thread_, SIGURG);
      last_seen = seen;
    }
  }

  // Once the lock is free the signal has been sent, and any system call takes delivery of it.
  [[gnu::cold, gnu::noinline]] void absorb_signal() {
    const int saved_errno = errno;
    const std::lock_guard lock(mutex_);
    sched_yield();
    errno = saved_errno;
  }

  uint64_t calls_ = 0;
  std::atomic<uint64_t> call_ = 0;  // the call under way, an even number, or 0
  std::atomic<pthread_t> thread_{};
  std::mutex mutex_;
  std::condition_variable_any ending_;
  std::jthread watcher_{[this](const std::stop_token& end) { watch(end); }};
};

}  // namespace rdmascope::cm
