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
/// The address that the routing table would send to `peer` from. Sends nothing.
std::optional<Address> source_toward(const Address& peer);

}  // namespace rdmascope::host
