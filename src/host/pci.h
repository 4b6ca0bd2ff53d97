#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// What sysfs tells of PCI devices. Each goes by its address, such as "0000:17:00.0".

namespace rdmascope::host {

/// Empty for a device that is on no PCI bus, such as a software one.
std::string pci_address_of(const std::string& rdma_device);
/// From "17:00.0" or nvidia-smi's "00000000:17:00.0". Nothing if it is no address.
std::optional<std::string> parse_pci_address(std::string_view text);

/// A link's speed in GT/s, and its width.
struct PcieMode {
  double gigatransfers = 0;
  unsigned lanes = 0;

  /// Payload bits a second each way, in packets of 256 B with 24 B of overhead.
  double ceiling() const;
  /// "Gen4 x16"
  std::string text() const;
  bool operator==(const PcieMode&) const = default;
};

struct PcieLink {
  /// The device or the switch at its lower end.
  std::string address;
  PcieMode current;
  /// The best that both its ends can do.
  PcieMode best;

  bool is_degraded() const { return current.ceiling() < best.ceiling(); }
  /// "the PCIe link of 0000:17:00.0 runs at Gen3 x8, where both its ends can do Gen5 x16"
  std::string text() const;
};

/// From the device up to the CPU. Those that show no speed, as a virtual machine's may, are left
/// out.
std::vector<PcieLink> links_above(const std::string& address);
/// The links that data crosses between a port and a GPU, or without one the host's memory. A GPU
/// slows its own link down while it is idle, so that link counts at its best speed.
std::vector<PcieLink> links_between(const std::string& port, const std::string& gpu);
std::optional<PcieLink> narrowest_of(std::span<const PcieLink> links);

/// Whether ACS on this bridge sends traffic between two devices through the CPU. Nothing if its
/// configuration cannot be read, which needs root and more than 256 B of it.
std::optional<bool> redirects_by_acs(const std::string& bridge);
std::optional<bool> redirects_by_acs(std::span<const uint8_t> configuration);
/// In bytes. Nothing if its configuration cannot be read, which needs root.
std::optional<uint32_t> largest_read_request(const std::string& address);
/// Whether an IOMMU translates the device's addresses. Nothing if the kernel does not say.
std::optional<bool> is_translated(const std::string& address);
/// The window through which other devices reach a GPU's memory, which NVIDIA calls BAR1. Its number
/// differs between models, but it is always the largest. 0 if unknown.
uint64_t largest_bar_bytes(const std::string& address);

/// How far apart two PCI devices are, in nvidia-smi's words: under one switch, under several, under
/// one host bridge, in one NUMA node, or in two. Two more are near: through a CPU that has C2C to
/// the GPU, and straight on one of several root buses, as a cloud shows those under one switch.
enum class Distance { pix, pxb, c2c, root_bus, phb, node, sys, unknown };

std::string_view name_of(Distance distance);
/// "through the CPU"
std::string_view meaning_of(Distance distance);
/// The traffic crosses the CPU to reach PCIe again, and NCCL by default gives up GPUDirect.
inline bool is_far(Distance distance) {
  return distance >= Distance::phb && distance != Distance::unknown;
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
  /// Which of `gpus` is nearest to one of the `rivals`, which are RDMA devices and their addresses.
  /// Those that have the same ones nearest take them in turn.
  size_t nearest(const std::vector<std::string>& gpus,
                 const std::map<std::string, std::string>& rivals,
                 const std::string& rdma_device) const;
  /// Empty if unknown.
  std::string address_of(const std::string& rdma_device) const;

  std::map<std::string, Device> devices;
  /// The address of each RDMA device, by its name; empty for one that is on no bus.
  std::map<std::string, std::string> rdma_devices;
};

}  // namespace rdmascope::host
