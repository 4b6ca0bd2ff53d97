#include "host/pcie.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/text.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

namespace fs = std::filesystem;

fs::path pci_directory(const std::string& address) {
  return fs::path("/sys/bus/pci/devices") / address;
}

bool is_pci_device(const fs::path& directory) {
  return parse_pci_address(directory.filename().string()).has_value();
}

// "16.0 GT/s PCIe", or "Unknown".
PcieMode read_mode(const fs::path& device, const std::string& which) {
  constexpr uint64_t kMostLanes = 32;
  const std::string speed = split(read_line(device / (which + "_link_speed")), ' ').front();
  const uint64_t lanes = read_number(device / (which + "_link_width")).value_or(0);
  return {parse_plain<double>(speed).value_or(0),
          lanes > kMostLanes ? 0 : static_cast<unsigned>(lanes)};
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
    if (link.address == gpu)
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
  if (configuration.size() < kFirstExtended) return {};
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
  std::ifstream file(pci_directory(bridge) / "config", std::ios::binary);
  const std::vector<uint8_t> configuration(std::istreambuf_iterator<char>(file), {});
  return redirects_by_acs(configuration);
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

}  // namespace rdmascope::host
