#pragma once

#include "host/address.h"

// Every socket here is non-blocking.
namespace rdmascope::control {

constexpr uint16_t kDefaultPort = 7480;
/// Whatever listens beside the port that a user gave keeps within this many, that one included.
constexpr uint16_t kPortRange = 16;

/// Listens on `address`; on the IPv6 wildcard, for IPv4 too. Port 0 takes any free one.
Descriptor listen_on(const host::Address& address, int backlog = 128);
/// Listens on all of this host's addresses.
Descriptor listen_everywhere(uint16_t port, int backlog = 128);
/// Likewise, on the first of `ports` that is not taken.
Descriptor listen_on_first_free(std::span<const uint16_t> ports, int backlog);
uint16_t port_of(const Descriptor& listener);
/// The next waiting connection; an empty descriptor if there is none.
Descriptor accept_from(const Descriptor& listener);

/// A socket that becomes writable once it is connected or has failed. Empty, with errno set, if it
/// fails at once.
Descriptor start_connecting(const host::Address& address,
                            const std::optional<host::Address>& source = {});

/// Two connected sockets, for a server on this host that nothing else can reach.
std::pair<Descriptor, Descriptor> socket_pair();

}  // namespace rdmascope::control
