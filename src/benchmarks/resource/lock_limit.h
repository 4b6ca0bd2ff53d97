#pragma once

#include <sys/resource.h>

#include "benchmarks/resource/options.h"

namespace rdmascope::benchmarks::resource {

/// Puts --memlock and --drop-ipc-lock in force while it lives: for the calling thread, and the
/// threads and processes that it starts. Later runs of a plan get the old settings back.
class ScopedLockLimit {
 public:
  explicit ScopedLockLimit(const Options& options);
  ScopedLockLimit(const ScopedLockLimit&) = delete;
  ScopedLockLimit& operator=(const ScopedLockLimit&) = delete;
  ~ScopedLockLimit();

 private:
  void restore() const;

  std::optional<rlimit> previous_limit_;
  bool dropped_capability_ = false;
};

}  // namespace rdmascope::benchmarks::resource
