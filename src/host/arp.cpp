#include "host/arp.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/handle.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

uint32_t ipv4_bits(const sockaddr* address) {
  return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr;
}

bool answers_for_others(const std::string& interface) {
  const auto setting = [&](const char* name) {
    const std::filesystem::path settings = "/proc/sys/net/ipv4/conf";
    return std::max(read_number(settings / "all" / name).value_or(0),
                    read_number(settings / interface / name).value_or(0));
  };
  const uint64_t ignores = setting("arp_ignore");
  return ignores != 1 && ignores != 2 && ignores != 8 && setting("arp_filter") == 0;
}

// An interface answers only for the addresses of its own VRF.
std::string master_index_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/master/ifindex");
}

}  // namespace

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

std::string hardware_address_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/address");
}

std::string neighbour_of(const Address& peer, const std::string& interface) {
  std::ifstream table("/proc/self/net/arp");
  for (std::string line; std::getline(table, line);) {
    std::istringstream row(line);
    std::string address;
    std::string hardware_address;
    std::string device;
    std::string skipped;
    row >> address >> skipped >> skipped >> hardware_address >> skipped >> device;
    if (address == peer.host() && device == interface) return hardware_address;
  }
  return "";
}

}  // namespace rdmascope::host
