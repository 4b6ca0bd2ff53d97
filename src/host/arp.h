#pragma once

#include <string>
#include <vector>

#include "host/interfaces.h"

namespace rdmascope::host {

/// The other interfaces in the subnet of one of this host's IPv4 addresses that may answer ARP for
/// it, as Linux lets them by default. RDMA packets then come in at a port that drops them.
std::vector<std::string> arp_rivals_of(const InterfaceAddress& own);
/// "02:00:00:00:00:01"
std::string hardware_address_of(const std::string& interface);
/// The hardware address that ARP has given `interface` for `peer`; empty if none.
std::string neighbour_of(const Address& peer, const std::string& interface);

}  // namespace rdmascope::host
