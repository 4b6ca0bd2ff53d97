#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "base/deadline.h"

namespace rdmascope::report {

/// Does the writing to one place on a thread of its own, so that a full pipe, a paused terminal or
/// a slow disk holds up nobody else. When too much is waiting, the oldest is dropped.
class Outlet {
 public:
  /// It must own all that it uses, since one that is stuck is left behind. It must not throw.
  using Write = std::function<void()>;

  explicit Outlet(size_t most_waiting);
  ~Outlet() { close(); }

  void push(Write write);
  /// Waits for what is queued while the writing moves on, and gives how many were never written.
  uint64_t close();

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Write> waiting;
    uint64_t pushed = 0;
    uint64_t written = 0;
    bool is_closed = false;
    bool has_ended = false;
  };

  static void work_off(Queue& queue);

  size_t most_waiting_;
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::thread thread_;
};

}  // namespace rdmascope::report
