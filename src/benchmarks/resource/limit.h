#pragma once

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

}  // namespace rdmascope::benchmarks::resource
