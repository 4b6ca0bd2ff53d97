#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace rdmascope::cm {

/// Gives a blocking call a deadline without the poll() before it, which would cost every
/// connection system calls of ours. A call that has blocked for 100 to 200 ms gets a signal, and
/// fails with EINTR. The signal never reaches any other call.
class CallInterrupter {
 public:
  CallInterrupter();
  CallInterrupter(const CallInterrupter&) = delete;
  CallInterrupter& operator=(const CallInterrupter&) = delete;
  ~CallInterrupter();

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

  void watch();
  void absorb_signal();

  uint64_t calls_ = 0;
  std::atomic<uint64_t> call_ = 0;  // the call under way, an even number, or 0
  std::atomic<pthread_t> thread_{};
  std::mutex mutex_;
  std::condition_variable ending_;
  bool is_ending_ = false;
  std::thread watcher_;
};

}  // namespace rdmascope::cm
