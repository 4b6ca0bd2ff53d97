#pragma once

#include "benchmarks/resource/workbench.h"

namespace rdmascope::benchmarks::resource {

/// What kept one more object from being made.
struct Limit {
  std::string name;  // "RLIMIT_MEMLOCK", "max_qp"
  std::string cause;
  std::string remedy;
};

/// The limit behind `refusal`, judged while the `held` objects are still alive. Nothing if the
/// refusal is not that of a limit.
std::optional<Limit> find_limit(const Fault& refusal, uint64_t held, const Options& options,
                                const Workbench& workbench);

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
