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
/// The 4 or 16 of an IP address.
std::span<uint8_t> bytes_in(sockaddr* address, int family);
/// The one in force: the higher of its own and that for all.
uint64_t ipv4_setting(const std::string& interface, const char* name);

/// The other interfaces in the subnet of one of this host's IPv4 addresses that may answer ARP for
/// it, as Linux lets them by default. RDMA packets then come in at a port that drops them.
std::vector<std::string> arp_rivals_of(const InterfaceAddress& own);
/// Whether ARP from another interface of this host is answered there. By default it is dropped.
bool hears_own_host(const InterfaceAddress& own);
/// Whether this is another network namespace than the host's own.
bool is_in_pod();
/// "02:00:00:00:00:01"
std::string hardware_address_of(const std::string& interface);

}  // namespace rdmascope::host
