#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/deadline.h"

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

}  // namespace rdmascope::host
