#pragma once

#include "host/address.h"

// Every socket here is non-blocking.
namespace rdmascope::control {

constexpr uint16_t kDefaultPort = 7480;

/// Listens on `address`; on the IPv6 wildcard, for IPv4 too. Port 0 takes any free one.
Descriptor listen_on(const host::Address& address, int backlog = 128);
/// Listens on all of this host's addresses.
Descriptor listen_everywhere(uint16_t port, int backlog = 128);
uint16_t port_of(const Descriptor& listener);
/// The next waiting connection; an empty descriptor if there is none.
Descriptor accept_from(const Descriptor& listener);

/// Connects to any of the peer's addresses, trying again until `timeout` runs out, so that a
/// client may start before its server.
Descriptor dial(const host::HostAndPort& peer, Duration timeout, const Stop& stop);

/// Two connected sockets, for a server on this host that nothing else can reach.
std::pair<Descriptor, Descriptor> socket_pair();

}  // namespace rdmascope::control
