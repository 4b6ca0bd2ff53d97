#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <mutex>

#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"

namespace rdmascope {

/// An eventfd, with which one thread ends another's poll().
Descriptor make_event();
void raise_event(int event);
void clear_event(int event);

/// Ends every run that was given it: on a signal, or when whoever started them gives up.
class Interrupt {
 public:
  Interrupt() : event_(make_event()) {}
  /// One that is never raised, for a child process that its parent stops.
  static const Interrupt& never();

  /// Safe in a signal handler. The first signal is the one kept.
  void raise(int signal) {
    int none = 0;
    signal_.compare_exchange_strong(none, signal);
    raise_event(event_.get());
  }
  bool is_raised() const { return signal() != 0; }
  /// Its number, once it is raised.
  int signal() const { return signal_.load(std::memory_order_relaxed); }
  /// Readable once it is raised.
  int descriptor() const { return event_.get(); }

 private:
  explicit Interrupt(Descriptor event) : event_(std::move(event)) {}

  std::atomic<int> signal_ = 0;
  Descriptor event_;
};

/// Tells a run's threads to end early: its peer is gone, one of them failed, or it was interrupted.
/// All members are thread-safe.
class Stop {
 public:
  explicit Stop(const Interrupt& interrupt) : interrupt_(interrupt), event_(make_event()) {}

  /// Cheap enough for a measured loop.
  bool requested() const {
    return requested_.load(std::memory_order_relaxed) || interrupt_.is_raised();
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
  /// For a caller's own poll(): one of them is readable once a stop is requested.
  std::array<pollfd, 2> stop_events() const {
    return {{{event_.get(), POLLIN, 0}, {interrupt_.descriptor(), POLLIN, 0}}};
  }

  const Interrupt& interrupt() const { return interrupt_; }

 private:
  [[noreturn]] void throw_reason() const;

  const Interrupt& interrupt_;
  std::atomic<bool> requested_ = false;
  Descriptor event_;
  mutable std::mutex mutex_;
  Fault reason_;
};

}  // namespace rdmascope
