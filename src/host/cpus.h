#pragma once

#include <sched.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdmascope::host {

using CpuList = std::vector<unsigned>;

/// "0,2,4-7", in the order given.
std::optional<CpuList> parse_cpu_list(std::string_view text);
/// The CPUs that the calling thread may run on.
CpuList allowed_cpus();
/// Those of them on a device's NUMA node; none if it has no node.
CpuList cpus_near(const std::string& device);
std::optional<unsigned> numa_node_of(const std::string& device);
/// The frequency governor; empty where the kernel does not set the frequency.
std::string cpu_governor();

/// Keeps the calling thread on `cpus` while it lives. With none it does nothing.
class Pinning {
 public:
  explicit Pinning(const CpuList& cpus);
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;
  ~Pinning();

 private:
  std::optional<cpu_set_t> previous_;
};

}  // namespace rdmascope::host
