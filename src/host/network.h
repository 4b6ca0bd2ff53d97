#pragma once

#include <string>
#include <vector>

#include "host/address.h"

namespace rdmascope::host {

struct InterfaceAddress {
  std::string interface;
  Address address;
};

/// Every address of every network interface in this namespace.
std::vector<InterfaceAddress> interface_addresses();
/// The interface that has this address; empty if none has.
std::string interface_of(const Address& address);
/// "192.0.2.0/24" for an address of this host; empty for any other.
std::string subnet_of(const Address& address);
/// The address that the routing table would send to `peer` from. Sends nothing.
std::optional<Address> source_toward(const Address& peer);

/// How the kernel would send, from the best way to none.
enum class Reach {
  on_link,
  through_gateway,
  /// No route fits, so IPv4 asks for the address on the link all the same.
  unrouted,
  /// The address is one of this host's own.
  local,
  none,
};

/// Looks the route up as RDMA does, by source address and interface, so that routing rules and VRFs
/// count. Sends nothing. A kernel that cannot be asked gives `unrouted`.
Reach reach_of(const InterfaceAddress& source, const Address& destination);

/// The other interfaces in the subnet of one of this host's IPv4 addresses that may answer ARP for
/// it, as Linux lets them by default. RDMA packets then come in at a port that drops them.
std::vector<std::string> arp_rivals_of(const InterfaceAddress& own);
/// Whether ARP from another interface of this host is answered there. By default it is dropped.
bool hears_own_host(const InterfaceAddress& own);
/// Whether this is another network namespace than the host's own.
bool is_in_pod();
/// "02:00:00:00:00:01"
std::string hardware_address_of(const std::string& interface);
/// The hardware address that ARP has given `interface` for `peer`; empty if none.
std::string neighbour_of(const Address& peer, const std::string& interface);

}  // namespace rdmascope::host
