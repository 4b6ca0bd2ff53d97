#pragma once

#include <map>
#include <string>
#include <vector>

namespace rdmascope::host {

/// How far apart two PCI devices are, in nvidia-smi's words: under one switch, under several, under
/// one host bridge, in one NUMA node, or in two.
enum class Distance { pix, pxb, phb, node, sys, unknown };

std::string_view name_of(Distance distance);
/// "through the CPU"
std::string_view meaning_of(Distance distance);
/// Beyond PXB the traffic crosses the CPU, and NCCL by default gives up GPUDirect.
inline bool is_far(Distance distance) {
  return distance > Distance::pxb && distance != Distance::unknown;
}

/// Where this host's PCI devices hang. They go by their addresses.
struct PciTree {
  struct Device {
    /// From the host bridge down to the device, which is not among them.
    std::vector<std::string> bridges;
    unsigned host_bridge = 0;
    std::vector<unsigned> numa_nodes;
    /// For a GPU, "cuda" or "rocm".
    std::string gpu_kind;
  };

  /// Read through hwloc at the first call. It is empty if that fails.
  static const PciTree& of_this_host();

  Distance distance(const std::string& one, const std::string& other) const;
  /// Those that traffic between two devices passes without reaching the CPU; none if it must.
  std::vector<std::string> bridges_between(const std::string& one, const std::string& other) const;
  /// Which of `gpus` is nearest to an RDMA device. Devices that have the same ones nearest take
  /// them in turn.
  size_t nearest(const std::vector<std::string>& gpus, const std::string& rdma_device) const;
  /// Empty if unknown.
  std::string address_of(const std::string& rdma_device) const;

  std::map<std::string, Device> devices;
  /// The address of each RDMA device, by its name; empty for one that is on no bus.
  std::map<std::string, std::string> rdma_devices;
};

}  // namespace rdmascope::host
