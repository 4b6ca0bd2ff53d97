#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/stop.h"
#include "host/cpus.h"

namespace rdmascope::host {

/// Where workers run: each on its own of `pinned`, in turn; failing that, anywhere in `near`;
/// failing that, anywhere.
struct Placement {
  CpuList pinned;
  CpuList near;
};

/// Runs work(0) to work(count - 1) at once, the first on the calling thread, and waits for all.
/// If one throws, that requests `stop`, and the reason is thrown once all have ended.
void run_threads(size_t count, const Placement& placement, Stop& stop,
                 const std::function<void(size_t)>& work);

/// Thread `index`'s part of `total`. The parts differ by at most one, and add up exactly.
constexpr uint64_t share_of(uint64_t total, size_t index, size_t threads) {
  return total / threads + (index < total % threads ? 1 : 0);
}

/// Lets threads start something together, any number of times.
class Rendezvous {
 public:
  Rendezvous(size_t threads, const Stop& stop) : threads_(threads), stop_(stop) {}

  /// Returns when all have arrived. Throws if the run is stopped first.
  void arrive_and_wait();

 private:
  size_t threads_;
  const Stop& stop_;
  std::mutex mutex_;
  std::condition_variable all_arrived_;
  size_t arrived_ = 0;
  uint64_t round_ = 0;
};

}  // namespace rdmascope::host
