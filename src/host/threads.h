#pragma once

#include <sched.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/stop.h"

namespace rdmascope::host {

using CpuList = std::vector<unsigned>;

/// "0,2,4-7", in the order given.
std::optional<CpuList> parse_cpu_list(std::string_view text);
/// The CPUs that the calling thread may run on.
CpuList allowed_cpus();
/// Those of them on a device's NUMA node; none if it has no node.
CpuList cpus_near(const std::string& device);
CpuList cpus_of_node(unsigned node);
std::optional<unsigned> numa_node_of(const std::string& device);
/// The frequency governor; empty where the kernel does not set the frequency.
std::string cpu_governor();

/// Lets the calling thread, and those that it starts, use every CPU that its cgroup allows.
void unbind_thread();

/// Keeps the calling thread on `cpus` while it lives. With none it does nothing.
class Pinning {
 public:
  explicit Pinning(const CpuList& cpus, std::string_view option = "--cpus");
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;
  ~Pinning();

 private:
  std::optional<cpu_set_t> previous_;
};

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
