#include "host/pci.h"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "base/handle.h"
#include "base/text.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

namespace fs = std::filesystem;

fs::path pci_directory(const std::string& address) {
  return fs::path("/sys/bus/pci/devices") / address;
}

std::vector<uint8_t> configuration_of(const std::string& address) {
  std::ifstream file(pci_directory(address) / "config", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

bool is_pci_device(const fs::path& directory) {
  return parse_pci_address(directory.filename().string()).has_value();
}

// AMD's GPUs have a switch of their own, and the link below that is none that exists.
bool is_part_of_amd_gpu(const fs::path& device) { return read_line(device / "vendor") == "0x1002"; }

// "16.0 GT/s PCIe", or "Unknown".
PcieMode read_mode(const fs::path& device, const std::string& which) {
  constexpr uint64_t kMostLanes = 32;
  const std::string speed = split(read_line(device / (which + "_link_speed")), ' ').front();
  const uint64_t lanes = read_number(device / (which + "_link_width")).value_or(0);
  return {parse_plain<double>(speed).value_or(0),
          lanes > kMostLanes ? 0 : static_cast<unsigned>(lanes)};
}

constexpr auto kDistances = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"PIX", "through one PCIe switch"},
     {"PXB", "through several PCIe switches"},
     {"C2C", "through the CPU and C2C"},
     {"BUS", "on one root bus, whose switches a virtual machine hides"},
     {"PHB", "through the CPU"},
     {"NODE", "through the CPU, between two host bridges"},
     {"SYS", "through the CPUs, between two NUMA nodes"},
     {"?", "the PCI tree does not show both"}});

std::string address_in(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& device) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", device.domain, device.bus, device.dev,
                     device.func);
}

std::string gpu_kind_of(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& device) {
  const unsigned base_class = device.class_id >> 8;
  if (base_class != 0x03 && base_class != 0x12) return "";  // a display, or an accelerator
  return device.vendor_id == 0x10de ? "cuda" : device.vendor_id == 0x1002 ? "rocm" : "";
}

PciTree::Device place_of(hwloc_topology& topology, hwloc_obj* object) {
  PciTree::Device device{.gpu_kind = gpu_kind_of(object->attr->pcidev)};
  for (const hwloc_obj* above = object->parent; above->type == HWLOC_OBJ_BRIDGE;
       above = above->parent) {
    if (above->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI) {
      device.bridges.insert(device.bridges.begin(), address_in(above->attr->bridge.upstream.pci));
    } else {
      device.host_bridge = above->logical_index + 1;
    }
  }
  const hwloc_const_bitmap_t nodes = hwloc_get_non_io_ancestor_obj(&topology, object)->nodeset;
  for (int node = hwloc_bitmap_first(nodes); node >= 0; node = hwloc_bitmap_next(nodes, node))
    device.numa_nodes.push_back(static_cast<unsigned>(node));
  return device;
}

PciTree read_tree() {
  PciTree tree;
  for (const std::string& name : list_directory(device_directory("")))
    tree.rdma_devices[name] = pci_address_of(name);
  hwloc_topology* made = nullptr;
  if (hwloc_topology_init(&made) != 0) return tree;
  const Handle<hwloc_topology, hwloc_topology_destroy> topology(made);
  // These would start GPU runtimes, call X servers, or move this thread from CPU to CPU.
  // To the tree from sysfs, "pci" adds only the vendors' names, which libpciaccess then leaks.
  for (const char* component : {"cuda", "nvml", "rsmi", "opencl", "levelzero", "gl", "x86", "pci"})
    hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  hwloc_topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(made, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // The function for Data Direct is of no class that hwloc finds important.
  hwloc_topology_set_type_filter(made, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(made) != 0) return tree;
  for (hwloc_obj* object = nullptr; (object = hwloc_get_next_pcidev(made, object)) != nullptr;) {
    const std::string address = address_in(object->attr->pcidev);
    tree.devices[address] = place_of(*made, object);
    for (const hwloc_obj* child = object->io_first_child; child != nullptr;
         child = child->next_sibling) {
      const auto known = tree.rdma_devices.find(child->name == nullptr ? "" : child->name);
      if (known != tree.rdma_devices.end() && known->second.empty()) known->second = address;
    }
  }
  return tree;
}

size_t shared_bridges(const PciTree::Device& one, const PciTree::Device& other) {
  return static_cast<size_t>(std::ranges::mismatch(one.bridges, other.bridges).in1 -
                             one.bridges.begin());
}

}  // namespace

std::optional<std::string> parse_pci_address(std::string_view text) {
  std::vector<std::string> parts = split(text, ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  const std::vector<std::string> slot = split(parts.back(), '.');
  if (parts.size() != 3 || slot.size() != 2) return {};
  const auto domain = parse_plain<uint32_t>(parts[0], 16);
  const auto bus = parse_plain<uint8_t>(parts[1], 16);
  const auto device = parse_plain<uint8_t>(slot[0], 16);
  const auto function = parse_plain<uint8_t>(slot[1], 16);
  if (!domain || !bus || !device || !function) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *device, *function);
}

std::string pci_address_of(const std::string& rdma_device) {
  std::error_code absent;
  // A sub-function hangs below its PCI device.
  fs::path directory = fs::canonical(device_directory(rdma_device) / "device", absent);
  while (directory.has_relative_path() && !is_pci_device(directory))
    directory = directory.parent_path();
  return directory.filename();
}

double PcieMode::ceiling() const {
  const double coding = gigatransfers <= 5    ? 8.0 / 10
                        : gigatransfers <= 32 ? 128.0 / 130
                                              : 242.0 / 256;
  return gigatransfers * 1e9 * lanes * coding * 256 / (256 + 24);
}

std::string PcieMode::text() const {
  const double generation = gigatransfers < 8 ? gigatransfers / 2.5 : std::log2(gigatransfers);
  return fmt::format("Gen{:.0f} x{}", generation, lanes);
}

std::string PcieLink::text() const {
  return fmt::format("the PCIe link of {} runs at {}{}", address, current.text(),
                     is_degraded() ? ", where both its ends can do " + best.text() : "");
}

// A switch is two levels of bridges, with no link between them.
std::vector<PcieLink> links_above(const std::string& address) {
  std::vector<PcieLink> links;
  if (address.empty()) return links;
  std::error_code absent;
  fs::path device = fs::canonical(pci_directory(address) / "physfn", absent);
  if (device.empty()) device = fs::canonical(pci_directory(address), absent);
  for (; is_pci_device(device); device = device.parent_path().parent_path()) {
    if (is_part_of_amd_gpu(device.parent_path())) continue;
    PcieLink link{device.filename(), read_mode(device, "current"), read_mode(device, "max")};
    const PcieMode slot = read_mode(device.parent_path(), "max");
    // Without its other end, nothing shows that the link could do better.
    link.best = slot.ceiling() == 0
                    ? link.current
                    : PcieMode{std::min(link.best.gigatransfers, slot.gigatransfers),
                               std::min(link.best.lanes, slot.lanes)};
    if (link.current.ceiling() > 0) links.push_back(std::move(link));
  }
  return links;
}

std::vector<PcieLink> links_between(const std::string& port, const std::string& gpu) {
  std::vector<PcieLink> links = links_above(port);
  for (PcieLink& link : links_above(gpu)) {
    if (link.address == gpu || is_part_of_amd_gpu(pci_directory(link.address)))
      link.current.gigatransfers = std::max(link.current.gigatransfers, link.best.gigatransfers);
    const auto is_same = [&](const PcieLink& other) { return other.address == link.address; };
    if (std::erase_if(links, is_same) == 0) links.push_back(std::move(link));
  }
  return links;
}

std::optional<PcieLink> narrowest_of(std::span<const PcieLink> links) {
  if (links.empty()) return {};
  return std::ranges::min(links, {}, [](const PcieLink& link) { return link.current.ceiling(); });
}

std::optional<bool> redirects_by_acs(std::span<const uint8_t> configuration) {
  constexpr size_t kFirstExtended = 256;
  constexpr unsigned kAcs = 0x0d;
  constexpr unsigned kRedirects = 0x2c;  // of requests, of completions, and egress control
  if (configuration.size() <= kFirstExtended) return {};
  const auto word = [&](size_t at) {
    return unsigned{configuration[at]} | configuration[at + 1] << 8;
  };
  size_t at = kFirstExtended;
  // A damaged list may run in a circle.
  for (size_t seen = 0; seen < configuration.size() / 4; ++seen, at = word(at + 2) >> 4) {
    if (at < kFirstExtended || at + 8 > configuration.size()) break;
    if (word(at) == kAcs) return (word(at + 6) & kRedirects) != 0;
  }
  return false;
}

std::optional<bool> redirects_by_acs(const std::string& bridge) {
  return redirects_by_acs(configuration_of(bridge));
}

std::optional<uint32_t> largest_read_request(const std::string& address) {
  constexpr size_t kFirstCapabilityAt = 0x34;
  constexpr uint8_t kExpress = 0x10;
  constexpr size_t kControlsHighByte = 9;
  const std::vector<uint8_t> bytes = configuration_of(address);
  size_t at = bytes.size() > kFirstCapabilityAt ? bytes[kFirstCapabilityAt] : 0;
  for (int steps = 0; at != 0 && at + kControlsHighByte < bytes.size() && steps < 64; ++steps) {
    if (bytes[at] == kExpress) return 128U << (bytes[at + kControlsHighByte] >> 4 & 7);
    at = bytes[at + 1];
  }
  return {};
}

std::optional<bool> is_translated(const std::string& address) {
  std::error_code absent;
  if (!exists(pci_directory(address), absent)) return {};
  if (!exists(pci_directory(address) / "iommu_group", absent)) return false;
  const std::string type = read_line(pci_directory(address) / "iommu_group/type");
  if (type.starts_with("DMA")) return true;
  return type == "identity" ? std::optional(false) : std::nullopt;
}

uint64_t largest_bar_bytes(const std::string& address) {
  constexpr int kBars = 6;
  std::ifstream file(pci_directory(address) / "resource");
  uint64_t largest = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t flags = 0;
  for (int bar = 0; bar < kBars && file >> std::hex >> start >> end >> flags; ++bar) {
    if (end > start) largest = std::max(largest, end - start + 1);
  }
  return largest;
}

std::string_view name_of(Distance distance) {
  return kDistances.at(static_cast<size_t>(distance)).first;
}

std::string_view meaning_of(Distance distance) {
  return kDistances.at(static_cast<size_t>(distance)).second;
}

const PciTree& PciTree::of_this_host() {
  static const PciTree kTree = read_tree();
  return kTree;
}

Distance PciTree::distance(const std::string& one, const std::string& other) const {
  if (!devices.contains(one) || !devices.contains(other)) return Distance::unknown;
  const Device& first = devices.at(one);
  const Device& second = devices.at(other);
  // Under one switch each has only a downstream port of its own.
  if (const size_t shared = shared_bridges(first, second); shared > 0) {
    return std::max(first.bridges.size(), second.bridges.size()) <= shared + 1 ? Distance::pix
                                                                               : Distance::pxb;
  }
  // A virtual machine may put every device straight on one bus, whatever the real tree is.
  if (first.bridges.empty() && second.bridges.empty() && first.host_bridge == second.host_bridge) {
    const auto is_gpu_elsewhere = [&](const auto& entry) {
      return !entry.second.gpu_kind.empty() && entry.second.host_bridge != first.host_bridge;
    };
    return std::ranges::any_of(devices, is_gpu_elsewhere) ? Distance::root_bus : Distance::unknown;
  }
  if (first.host_bridge != 0 && first.host_bridge == second.host_bridge) return Distance::phb;
  const bool shares_node =
      std::ranges::find_first_of(first.numa_nodes, second.numa_nodes) != first.numa_nodes.end();
  return shares_node ? Distance::node : Distance::sys;
}

std::vector<std::string> PciTree::bridges_between(const std::string& one,
                                                  const std::string& other) const {
  if (distance(one, other) > Distance::pxb) return {};
  const auto shared = static_cast<ptrdiff_t>(shared_bridges(devices.at(one), devices.at(other)));
  std::vector<std::string> between;
  for (const std::string& end : {one, other}) {
    const std::vector<std::string>& bridges = devices.at(end).bridges;
    between.insert(between.end(), bridges.begin() + shared, bridges.end());
  }
  return between;
}

std::string PciTree::address_of(const std::string& rdma_device) const {
  const auto found = rdma_devices.find(rdma_device);
  return found == rdma_devices.end() ? "" : found->second;
}

size_t PciTree::nearest(const std::vector<std::string>& gpus,
                        const std::map<std::string, std::string>& rivals,
                        const std::string& rdma_device) const {
  const auto nearest_to = [&](const std::string& port) {
    std::map<Distance, std::vector<size_t>> by_distance;
    for (size_t index = 0; index < gpus.size(); ++index)
      by_distance[distance(port, gpus[index])].push_back(index);
    return *by_distance.begin();
  };
  const auto own = std::pair(rivals.at(rdma_device), rdma_device);
  const auto ties = nearest_to(own.first);
  const auto earlier = std::ranges::count_if(rivals, [&](const auto& other) {
    return std::pair(other.second, other.first) < own && nearest_to(other.second) == ties;
  });
  return ties.second[static_cast<size_t>(earlier) % ties.second.size()];
}

}  // namespace rdmascope::host
