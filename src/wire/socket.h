#pragma once

#include "host/address.h"

namespace rdmascope::wire {

// Every socket here is non-blocking.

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

/// A connection in the making, to any of a peer's addresses. Only wait() waits, so one thread can
/// drive thousands.
class Dial {
 public:
  /// A server may be started after its client, so the addresses are tried again and again.
  enum class Tries { until_deadline, once };

  /// `name` is for the error.
  Dial(host::HostAndPort name, std::vector<host::Address> addresses, Deadline deadline,
       Tries tries = Tries::until_deadline);

  /// Connects from this address of the host.
  void bind_to(const host::Address& source) { source_ = source; }
  /// The socket once it is connected, and until then an empty one. Throws when it gives up.
  Descriptor advance();
  /// Advances until it is connected.
  Descriptor wait(const Stop& stop);

 private:
  std::optional<int> outcome_of_attempt() const;
  void note_failure(int error_number);

  host::HostAndPort name_;
  std::vector<host::Address> addresses_;
  std::optional<host::Address> source_;
  Deadline deadline_;
  Tries tries_;
  Descriptor attempt_;
  /// The end of the attempt, or of the pause before the next.
  Deadline next_move_ = Deadline::after(0s);
  Duration pause_ = 10ms;
  size_t next_address_ = 0;
  int reason_ = ETIMEDOUT;
};

/// Looks the peer up and connects to it, all within `timeout`.
Descriptor dial(const host::HostAndPort& peer, Duration timeout, const Stop& stop,
                std::optional<Duration> dial_time = {});

}  // namespace rdmascope::wire
