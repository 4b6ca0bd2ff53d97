#include "wire/socket.h"

#include <fmt/format.h>
#include <netinet/tcp.h>

#include "base/units.h"
#include "host/routes.h"

namespace rdmascope::wire {
namespace {

constexpr int kStream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// A path that drops large packets without a word must not take the control channel with it.
void keep_segments_small(const Descriptor& socket) {
  constexpr int kLargestSegment = 960;
  set_option(socket, IPPROTO_TCP, TCP_MAXSEG, kLargestSegment);
}

// With no server on a port of the ephemeral range, TCP can connect a socket to itself.
bool reached_itself(const Descriptor& socket) {
  const auto local = host::Address::local_end(socket.get());
  const auto remote = host::Address::remote_end(socket.get());
  return local && remote && local->text() == remote->text();
}

Error no_server(const host::HostAndPort& peer, const host::Address& address, Duration timeout,
                int error_number) {
  Fault fault = call_fault(fmt::format("could not reach a server at {} within {}", peer.text(),
                                       format_duration(timeout)),
                           {"connect", CallKind::connects}, error_number);
  if (error_number == ECONNREFUSED) {
    fault.cause = "nothing listens on that port";
    fault.remedy = fmt::format("start it there: rdmascope serve --port {}", peer.port);
  } else if (error_number == ENETUNREACH && !host::source_toward(address)) {
    const std::string vrf = host::vrf_toward(address);
    fault.cause = vrf.empty()
                      ? "this host has no route to " + address.host()
                      : fmt::format("only the VRF {} has a route to {}", vrf, address.host());
    fault.remedy = vrf.empty() ? "check the address, and see ip route"
                               : fmt::format(
                                     "give an address of the server outside the VRF, or run "
                                     "under sudo ip vrf exec {}",
                                     vrf);
  } else if (error_number != EMFILE) {
    fault.cause = "the host is down, there is no route to it, or a firewall drops the port";
    fault.remedy = fmt::format("check the address, and that TCP port {} is open", peer.port);
  }
  return Error(control_fault(fault));
}

}  // namespace

Descriptor start_connecting(const host::Address& address,
                            const std::optional<host::Address>& source) {
  Descriptor attempt(socket(address.family(), kStream, 0));
  if (!attempt) return {};
  // rdma_cm picks Soft-iWARP's TCP ports blindly, and this one must not be in its way.
  set_option(attempt, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(attempt, IPPROTO_TCP, TCP_NODELAY, 1);
  // The other end then keeps to that too.
  if (!address.is_loopback()) keep_segments_small(attempt);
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

Dial::Dial(host::HostAndPort name, std::vector<host::Address> addresses, Deadline deadline,
           Tries tries)
    : name_(std::move(name)),
      addresses_(std::move(addresses)),
      deadline_(deadline),
      tries_(tries) {}

// The errno, or 0 if it is connected; nothing while it is under way.
std::optional<int> Dial::outcome_of_attempt() const {
  pollfd writable{attempt_.get(), POLLOUT, 0};
  if (poll(&writable, 1, 0) <= 0)
    return next_move_.expired() ? std::optional(ETIMEDOUT) : std::nullopt;
  int outcome = 0;
  socklen_t size = sizeof outcome;
  getsockopt(attempt_.get(), SOL_SOCKET, SO_ERROR, &outcome, &size);
  return outcome == 0 && reached_itself(attempt_) ? ECONNREFUSED : outcome;
}

void Dial::note_failure(int error_number) {
  attempt_.reset();
  if (error_number != ETIMEDOUT && reason_ != ECONNREFUSED) reason_ = error_number;
  next_move_ = Deadline::after(0s);
  if (++next_address_ < addresses_.size()) return;
  if (tries_ == Tries::once || deadline_.expired())
    throw no_server(name_, addresses_.back(), deadline_.wait(), reason_);
  next_address_ = 0;
  next_move_ = Deadline::after(std::min(pause_, deadline_.remaining()));
  pause_ = std::min<Duration>(pause_ * 2, 200ms);
}

Descriptor Dial::advance() {
  while (attempt_ || next_move_.expired()) {
    if (!attempt_) {
      // One silent address must not use up the others' time.
      next_move_ = Deadline::after(deadline_.remaining() /
                                   (std::ssize(addresses_) - static_cast<int64_t>(next_address_)));
      attempt_ = start_connecting(addresses_[next_address_], source_);
    }
    const std::optional<int> outcome = attempt_ ? outcome_of_attempt() : errno;
    if (!outcome) break;
    if (*outcome == 0) return std::move(attempt_);
    note_failure(*outcome);
  }
  return {};
}

Descriptor Dial::wait(const Stop& stop) {
  while (true) {
    stop.check();
    if (Descriptor connected = advance()) return connected;
    stop.wait_for(attempt_.get(), next_move_, POLLOUT);
  }
}

Descriptor dial(const host::HostAndPort& peer, Duration timeout, const Stop& stop,
                std::optional<Duration> dial_time) {
  const Deadline deadline = Deadline::after(timeout);
  std::vector<host::Address> addresses = host::resolve(peer, deadline, stop);
  return Dial(peer, std::move(addresses), dial_time ? Deadline::after(*dial_time) : deadline)
      .wait(stop);
}

}  // namespace rdmascope::wire
