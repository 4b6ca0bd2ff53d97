#pragma once

#include "base/json.h"

namespace rdmascope::host {

// What a result records of a host and of its port.

struct GidFacts {
  uint32_t index = 0;
  std::string address;
  std::string type;
  std::string interface;
  FIELDS(index, address, type, interface)
};

struct PcieFacts {
  std::string mode;
  std::string best_mode;
  double ceiling_bits_per_second = 0;
  FIELDS(mode, best_mode, ceiling_bits_per_second)
};

struct PortFacts {
  std::string name;  // of its device
  uint32_t port = 0;
  std::string state;
  std::string link_layer;
  double link_bits_per_second = 0;
  uint32_t mtu_bytes = 0;
  uint32_t lid = 0;
  std::string firmware;
  uint32_t vendor_id = 0;
  uint32_t part_id = 0;
  bool software = false;
  Json limits = Json::object();  // only ever listed
  std::optional<std::string> interface;
  std::optional<uint32_t> numa_node;
  /// Of a bond.
  std::optional<uint32_t> cables;
  /// A run has these three.
  std::optional<GidFacts> gid;
  std::optional<std::string> address;
  std::optional<uint16_t> partition_key;
  /// A mesh has those in which ports drift apart, and `pcie`.
  std::optional<std::map<std::string, std::string>> settings;
  /// `devices` has the rest.
  std::optional<std::string> pci_address;
  std::optional<PcieFacts> pcie;
  /// The PCI address of its function for that.
  std::optional<std::string> data_direct;
  std::optional<std::string> nearest_gpu;
  std::optional<std::map<std::string, std::string>> gpu_distances;
  std::optional<std::vector<GidFacts>> gids;
  FIELDS(name, port, state, link_layer, link_bits_per_second, mtu_bytes, lid, firmware, vendor_id,
         part_id, software, limits, interface, numa_node, cables, gid, address, partition_key,
         settings, pci_address, pcie, data_direct, nearest_gpu, gpu_distances, gids)
};

struct GpuFacts {
  std::string memory;  // "cuda:0"
  std::string name;
  std::string address;
  std::string driver;
  /// A run has the rest.
  std::string host;
  std::string port;
  std::string registration;
  std::string distance;
  SPARSE_FIELDS(memory, name, address, driver, host, port, registration, distance)
};

struct ClockFacts {
  std::string source;
  double ticks_per_second = 0;
  double reading_ns = 0;
  FIELDS(source, ticks_per_second, reading_ns)
};

struct Facts {
  std::optional<std::string> role;
  std::string name;
  std::string version;
  std::string kernel;
  std::string architecture;
  std::string cpu;
  uint32_t cpus = 0;
  std::string governor;
  std::optional<PortFacts> device;
  ClockFacts clock;
  Json limits = Json::object();  // only ever listed
  std::optional<std::vector<std::string>> other_ports;
  FIELDS(role, name, version, kernel, architecture, cpu, cpus, governor, device, clock, limits,
         other_ports)
  /// A file has an empty object where there is no device.
  void after_decoding() {
    if (device && device->name.empty()) device.reset();
  }
};

/// $RDMASCOPE_HOST_NAME, by which a pod can go under its node's name, or else the kernel's.
std::string name();
/// The same for all processes under one running kernel, which share its CPUs.
std::string boot_id();
/// Equal for processes that share a kernel and a network namespace, and so their ports.
std::string network_id();
/// This host's, with the part that it played.
Facts facts(std::optional<std::string_view> role = {});

}  // namespace rdmascope::host

CODEC(extern, rdmascope::host::PortFacts);
CODEC(extern, rdmascope::host::Facts);
