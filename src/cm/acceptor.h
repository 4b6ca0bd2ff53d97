#pragma once

#include "cm/events.h"
#include "cm/step_recorder.h"

namespace rdmascope::cm {

/// The passive side of one shard: a listener and the connections that came to it, used by one
/// thread at a time. A connection that fails is counted in the recorder while the rest go on.
class Acceptor {
 public:
  struct Counts {
    uint64_t requested = 0;
    uint64_t established = 0;
    uint64_t ended = 0;   // of those established
    uint64_t failed = 0;  // before they were
  };

  virtual ~Acceptor() = default;

  virtual uint16_t port() const = 0;
  /// Handles at most one event; false if none came. Throws on a Stop, or the loss of the device.
  bool await(MaxWait max_wait = {}) {
    stop_.check();
    if (!handle_event(max_wait)) return false;
    last_event_ = Clock::now();
    return true;
  }
  /// Handles events until `is_done`. False if the peer fell silent for `timeout` first.
  template <typename Predicate>
  bool await_until(Predicate is_done, Duration timeout) {
    for (last_event_ = Clock::now(); !is_done();) {
      if (!await() && quiet_for() > timeout) return false;
    }
    return true;
  }
  Duration quiet_for() const { return Duration(Clock::now() - last_event_); }

  /// Counts the connections that are not yet established as failed, for want of an answer.
  virtual void expire_requests() {}
  /// Destroys every connection: all QPs, then all ids. One that is still up counts as a failed
  /// disconnect.
  virtual void release_all() = 0;
  /// Destroy each connection as soon as it ends, so that its slot serves again.
  void release_at_once() { releases_at_once_ = true; }

  const Counts& counts() const { return counts_; }
  StepRecorder& recorder() { return recorder_; }

 protected:
  explicit Acceptor(const Stop& stop) : stop_(stop) {}

  virtual bool handle_event(MaxWait max_wait) = 0;

  const Stop& stop_;
  Counts counts_;
  StepRecorder recorder_;
  bool releases_at_once_ = false;

 private:
  uint64_t last_event_ = Clock::now();
};

}  // namespace rdmascope::cm
