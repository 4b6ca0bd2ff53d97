#include "host/interfaces.h"

#include <ifaddrs.h>

#include <bit>

namespace rdmascope::host {
namespace {

Handle<ifaddrs, freeifaddrs> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw call_error("could not list the interfaces", "getifaddrs");
  return Handle<ifaddrs, freeifaddrs>(first);
}

std::span<uint8_t> bytes_in(sockaddr* address, int family) {
  if (family == AF_INET6) return reinterpret_cast<sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<uint8_t*>(&reinterpret_cast<sockaddr_in*>(address)->sin_addr),
          sizeof(in_addr)};
}

}  // namespace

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

std::optional<Address> source_toward(const Address& peer) {
  const Descriptor probe(socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Address target = peer.with_port(9);
  if (!probe || connect(probe.get(), target.get(), target.size()) != 0) return {};
  const auto source = Address::local_end(probe.get());
  if (!source) return {};
  return source->with_port(0);
}

}  // namespace rdmascope::host
