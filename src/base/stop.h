#pragma once

#include <poll.h>

#include <atomic>
#include <mutex>

#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"

namespace rdmascope {

/// Tells a run's threads to end early: its peer is gone, one of them failed, or the process was
/// interrupted, which stops every Stop at once. All members are thread-safe.
class Stop {
 public:
  Stop();

  /// Cheap enough for a measured loop: two relaxed loads.
  bool requested() const {
    return requested_.load(std::memory_order_relaxed) || interruption() != 0;
  }
  /// The first reason is the one kept.
  void request(Fault reason);
  /// Throws the reason, if there is one.
  void check() const {
    if (requested()) throw_reason();
  }

  /// False when the deadline passed first. Throws the reason as soon as there is one.
  bool wait_for(int descriptor, Deadline deadline, short events = POLLIN) const;
  void sleep_until(Deadline deadline) const { wait_for(-1, deadline); }

  /// Safe in a signal handler.
  static void interrupt(int signal);
  /// The signal that interrupted this process, or 0.
  static int interruption() { return interruption_.load(std::memory_order_relaxed); }
  /// Call before installing signal handlers, and again in a forked child.
  static void reset_interruption();

 private:
  [[noreturn]] void throw_reason() const;

  static inline std::atomic<int> interruption_ = 0;
  static inline std::atomic<int> interruption_event_ = -1;

  std::atomic<bool> requested_ = false;
  Descriptor event_;
  mutable std::mutex mutex_;
  Fault reason_;
};

/// An eventfd, with which one thread ends another's poll().
Descriptor make_event();
void raise_event(int event);
void clear_event(int event);

}  // namespace rdmascope
