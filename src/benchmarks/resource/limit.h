#pragma once

#include <sys/resource.h>

#include "benchmarks/resource/opened_device.h"

namespace rdmascope::benchmarks::resource {

/// What kept one more object from being made.
struct ReachedLimit {
  std::string name;  // "RLIMIT_MEMLOCK", "max_qp"
  std::string cause;
  std::string remedy;
};

/// The limit behind `refusal`, judged while the `held` objects are still alive. Nothing if the
/// refusal is not that of a limit.
std::optional<ReachedLimit> find_limit(const Fault& refusal, uint64_t held, const Options& options,
                                       const OpenedDevice& opened);

/// Ends creation before the kernel would have to kill a process: many objects take kernel memory
/// that no limit covers.
class MemoryGuard {
 public:
  MemoryGuard();

  /// Throws once the host's memory is down to the reserve. It reads files, so call it seldom.
  void check() const;

 private:
  uint64_t reserve_;
};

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
