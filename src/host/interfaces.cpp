#include "host/interfaces.h"

#include <ifaddrs.h>

namespace rdmascope::host {

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw call_error("could not list the interfaces", "getifaddrs");
  const Handle<ifaddrs, freeifaddrs> list(first);
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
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

std::optional<Address> source_toward(const Address& peer) {
  const Descriptor probe(socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Address target = peer.with_port(9);
  if (!probe || connect(probe.get(), target.get(), target.size()) != 0) return {};
  const auto source = Address::local_end(probe.get());
  if (!source) return {};
  return source->with_port(0);
}

}  // namespace rdmascope::host
