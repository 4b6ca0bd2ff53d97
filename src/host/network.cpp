#include "host/network.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>

#include "base/handle.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

Handle<ifaddrs, freeifaddrs> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw call_error("could not list the interfaces", "getifaddrs");
  return Handle<ifaddrs, freeifaddrs>(first);
}

uint32_t ipv4_bits(const sockaddr* address) {
  return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr;
}

bool answers_for_others(const std::string& interface) {
  const uint64_t ignores = ipv4_setting(interface, "arp_ignore");
  return ignores != 1 && ignores != 2 && ignores != 8 && ipv4_setting(interface, "arp_filter") == 0;
}

// An interface answers only for the addresses of its own VRF.
std::string master_index_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/master/ifindex");
}

}  // namespace

std::span<uint8_t> bytes_in(sockaddr* address, int family) {
  if (family == AF_INET6) return reinterpret_cast<sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<uint8_t*>(&reinterpret_cast<sockaddr_in*>(address)->sin_addr),
          sizeof(in_addr)};
}

uint64_t ipv4_setting(const std::string& interface, const char* name) {
  const std::filesystem::path settings = "/proc/sys/net/ipv4/conf";
  return std::max(read_number(settings / "all" / name).value_or(0),
                  read_number(settings / interface / name).value_or(0));
}

std::vector<InterfaceAddress> interface_addresses() {
  const auto list = list_interfaces();
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto address = Address::from(*entry->ifa_addr)) {
      const std::string label = entry->ifa_name;  // "eth0:1" for an alias
      found.push_back({label.substr(0, label.find(':')), *address});
    }
  }
  return found;
}

std::string interface_of(const Address& address) {
  for (const InterfaceAddress& entry : interface_addresses()) {
    if (entry.address.same_host(address)) return entry.interface;
  }
  return "";
}

std::string subnet_of(const Address& address) {
  const auto list = list_interfaces();
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr) continue;
    const auto own = Address::from(*entry->ifa_addr);
    if (!own || !own->same_host(address)) continue;
    const std::span<uint8_t> bytes = bytes_in(entry->ifa_addr, address.family());
    const std::span<uint8_t> mask = bytes_in(entry->ifa_netmask, address.family());
    int prefix = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      bytes[at] &= mask[at];
      prefix += std::popcount(mask[at]);
    }
    return Address::from(*entry->ifa_addr).value_or(address).host() + "/" + std::to_string(prefix);
  }
  return "";
}

std::vector<std::string> arp_rivals_of(const InterfaceAddress& port) {
  const auto& own = port.address;
  ifaddrs* first = nullptr;
  if (own.family() != AF_INET || getifaddrs(&first) != 0) return {};
  const Handle<ifaddrs, freeifaddrs> list(first);

  std::vector<std::string> rivals;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK | IFF_NOARP)) != IFF_RUNNING ||
        ((ipv4_bits(entry->ifa_addr) ^ ipv4_bits(own.get())) & ipv4_bits(entry->ifa_netmask)) != 0)
      continue;
    const std::string label = entry->ifa_name;
    const std::string interface = label.substr(0, label.find(':'));
    if (interface != port.interface && answers_for_others(interface) &&
        master_index_of(interface) == master_index_of(port.interface) &&
        std::ranges::count(rivals, interface) == 0)
      rivals.push_back(interface);
  }
  return rivals;
}

bool hears_own_host(const InterfaceAddress& own) {
  return own.address.family() != AF_INET || ipv4_setting(own.interface, "accept_local") != 0 ||
         !master_index_of(own.interface).empty();
}

// Only the first namespace has this setting.
bool is_in_pod() {
  static const bool kIsInPod = read_number("/proc/sys/net/core/somaxconn") &&
                               !read_number("/proc/sys/net/core/netdev_max_backlog");
  return kIsInPod;
}

std::string hardware_address_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/address");
}

}  // namespace rdmascope::host
