#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/stop.h"

namespace rdmascope::host {

/// A forked child that cannot outlive this object or the thread that made it. Fork before opening
/// a device: the child must not use its parent's RDMA objects.
class Child {
 public:
  /// The child runs `work` and exits with its value, or with 1 if it throws.
  explicit Child(const std::function<int()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  /// Its status as waitpid gives it, or nothing if it still runs at the deadline.
  std::optional<int> wait(Deadline deadline);

 private:
  pid_t pid_;
  std::optional<int> status_;
};

/// Makes SIGINT and SIGTERM stop every run in good order. Another one, a second or more later,
/// ends the process at once. A closed pipe becomes an error, not a signal.
/// Call it again in a forked child.
const Interrupt& catch_interruptions();

/// For a child that its parent stops, though a terminal signals both.
const Interrupt& ignore_interruptions();

}  // namespace rdmascope::host
