#include "control/socket.h"

#include <netinet/tcp.h>

#include <array>

namespace rdmascope::control {
namespace {

constexpr int kStream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace

Descriptor start_connecting(const host::Address& address,
                            const std::optional<host::Address>& source) {
  Descriptor attempt(socket(address.family(), kStream, 0));
  if (!attempt) return {};
  // rdma_cm picks Soft-iWARP's TCP ports blindly, and this one must not be in its way.
  set_option(attempt, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(attempt, IPPROTO_TCP, TCP_NODELAY, 1);
  if ((!source || bind(attempt.get(), source->get(), source->size()) == 0) &&
      (connect(attempt.get(), address.get(), address.size()) == 0 || errno == EINPROGRESS))
    return attempt;
  const int reason = errno;
  attempt.reset();
  errno = reason;
  return {};
}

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

Descriptor listen_on_first_free(std::span<const uint16_t> ports, int backlog) {
  for (const uint16_t port : ports.first(ports.size() - 1)) {
    try {
      return listen_everywhere(port, backlog);
    } catch (const Error& error) {
      if (error.fault().error_number != EADDRINUSE) throw;
    }
  }
  return listen_everywhere(ports.back(), backlog);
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

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, kStream, 0, ends.data()) != 0) {
    throw call_error("could not make a channel to a local server", "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace rdmascope::control
