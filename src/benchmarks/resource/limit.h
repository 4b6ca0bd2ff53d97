#pragma once

#include <functional>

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

/// Throws unless the host has the memory for all threads' buffers, `regions` regions in all.
void require_region_memory(const Options& options, uint64_t regions);

/// What creation leaves of the memory that is free now, so that the kernel need not kill a process:
/// many objects take kernel memory that no limit covers.
uint64_t choose_memory_reserve();
/// Throws once the host's memory is down to `reserve`. It reads files, so call it seldom.
void require_memory_reserve(uint64_t reserve);

/// Puts --memlock and --drop-ipc-lock in force while it lives: for the calling thread, and the
/// threads and processes that it starts. Later runs of a plan get the old settings back.
class ScopedLockLimit {
 public:
  explicit ScopedLockLimit(const Options& options);

 private:
  std::optional<Finally<std::function<void()>>> restore_limit_;
  std::optional<Finally<std::function<void()>>> restore_capability_;
};

}  // namespace rdmascope::benchmarks::resource
