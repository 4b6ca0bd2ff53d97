#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace rdmascope {

using Duration = std::chrono::nanoseconds;
using namespace std::chrono_literals;

inline uint64_t nanoseconds(Duration duration) { return static_cast<uint64_t>(duration.count()); }

inline Duration cpu_time(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

inline timespec to_timespec(Duration duration) {
  return {.tv_sec = duration / 1s, .tv_nsec = (duration % 1s).count()};
}

/// The moment at which a wait gives up.
class Deadline {
 public:
  static Deadline after(Duration wait) { return Deadline(wait); }

  /// Starts the same wait again, for a deadline that progress puts off.
  void renew() { moment_ = std::chrono::steady_clock::now() + wait_; }
  /// The same start with another wait, for a timeout that changes on the way.
  Deadline with_wait(Duration wait) const {
    Deadline changed = *this;
    changed.moment_ += wait - wait_;
    changed.wait_ = wait;
    return changed;
  }

  Duration wait() const { return wait_; }
  bool expired() const { return std::chrono::steady_clock::now() >= moment_; }
  Duration remaining() const {
    return std::max<Duration>(moment_ - std::chrono::steady_clock::now(), 0ns);
  }
  std::chrono::steady_clock::time_point moment() const { return moment_; }

 private:
  explicit Deadline(Duration wait) : wait_(wait) { renew(); }

  Duration wait_;
  std::chrono::steady_clock::time_point moment_;
};

/// Holds a Deadline without a lock: for a signal handler, or memory that processes share.
class SharedDeadline {
 public:
  void set(Deadline deadline) { moment_ = deadline.moment(); }
  bool expired() const { return std::chrono::steady_clock::now() >= moment_.load(); }

 private:
  std::atomic<std::chrono::steady_clock::time_point> moment_;
  static_assert(decltype(moment_)::is_always_lock_free);
};

}  // namespace rdmascope
