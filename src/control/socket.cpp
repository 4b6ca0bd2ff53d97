#include "control/socket.h"

#include <fmt/format.h>
#include <netinet/tcp.h>

#include <array>

#include "base/units.h"

namespace rdmascope::control {
namespace {

constexpr int kStream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// With no server on a port of the ephemeral range, TCP can connect a socket to itself.
bool reached_itself(const Descriptor& socket) {
  const auto local = host::Address::local_end(socket.get());
  const auto remote = host::Address::remote_end(socket.get());
  return local && remote && local->text() == remote->text();
}

// The errno, or 0 once `connected` holds the socket.
int try_connect(const host::Address& address, Deadline deadline, const Stop& stop,
                Descriptor& connected) {
  Descriptor attempt(socket(address.family(), kStream, 0));
  if (!attempt) return errno;
  // rdma_cm picks Soft-iWARP's TCP ports blindly, and this one must not be in its way.
  set_option(attempt, SOL_SOCKET, SO_REUSEADDR, 1);
  if (connect(attempt.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS)
    return errno;
  if (!stop.wait_for(attempt.get(), deadline, POLLOUT)) return ETIMEDOUT;
  int outcome = 0;
  socklen_t size = sizeof outcome;
  getsockopt(attempt.get(), SOL_SOCKET, SO_ERROR, &outcome, &size);
  if (outcome != 0) return outcome;
  if (reached_itself(attempt)) return ECONNREFUSED;
  set_option(attempt, IPPROTO_TCP, TCP_NODELAY, 1);
  connected = std::move(attempt);
  return 0;
}

Error no_server(const host::HostAndPort& peer, Duration timeout, int error_number) {
  Fault fault = call_fault(fmt::format("could not reach a server at {} within {}", peer.text(),
                                       format_duration(timeout)),
                           {"connect", CallKind::connects}, error_number);
  if (error_number == ECONNREFUSED) {
    fault.cause = "nothing listens on that port";
    fault.remedy = fmt::format("start it there: rdmascope serve --port {}", peer.port);
  } else if (error_number != EMFILE) {
    fault.cause = "the host is down, there is no route to it, or a firewall drops the port";
    fault.remedy = fmt::format("check the address, and that TCP port {} is open", peer.port);
  }
  return Error(control_fault(fault));
}

}  // namespace

Descriptor listen_on(const host::Address& address, int backlog) {
  const std::string message = "could not listen on " + address.text();
  Descriptor listener(socket(address.family(), kStream, 0));
  if (!listener) throw call_error(message, "socket");
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.get(), address.get(), address.size()) != 0)
    throw call_error(message, {"bind", CallKind::listens});
  if (listen(listener.get(), backlog) != 0)
    throw call_error(message, {"listen", CallKind::listens});
  return listener;
}

Descriptor listen_everywhere(uint16_t port, int backlog) {
  const bool has_ipv6 = static_cast<bool>(Descriptor(socket(AF_INET6, kStream, 0)));
  return listen_on(host::Address::any(has_ipv6 ? AF_INET6 : AF_INET).with_port(port), backlog);
}

uint16_t port_of(const Descriptor& listener) {
  const auto address = host::Address::local_end(listener.get());
  if (!address) throw call_error("could not learn a listener's port", "getsockname");
  return address->port();
}

Descriptor accept_from(const Descriptor& listener) {
  Descriptor accepted(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) set_option(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  return accepted;
}

Descriptor dial(const host::HostAndPort& peer, Duration timeout, const Stop& stop) {
  const Deadline deadline = Deadline::after(timeout);
  const auto addresses = host::resolve(peer, deadline, stop);
  int reason = ETIMEDOUT;
  for (Duration pause = 10ms; !deadline.expired(); pause = std::min<Duration>(pause * 2, 200ms)) {
    for (const host::Address& address : addresses) {
      // One silent address must not use up the others' time.
      const Duration share = deadline.remaining() / static_cast<int64_t>(addresses.size());
      Descriptor connected;
      const int outcome = try_connect(address, Deadline::after(share), stop, connected);
      if (outcome == 0) return connected;
      if (outcome != ETIMEDOUT && reason != ECONNREFUSED) reason = outcome;
    }
    stop.sleep_until(Deadline::after(std::min(pause, deadline.remaining())));
  }
  throw no_server(peer, timeout, reason);
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, kStream, 0, ends.data()) != 0) {
    throw call_error("could not make a channel to a local server", "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace rdmascope::control
