#include "compat/perftest/channel.h"

#include <fmt/format.h>

#include "compat/common.h"
#include "compat/perftest/cm_link.h"
#include "datapath/completion_fault.h"
#include "datapath/perftest/mailbox.h"
#include "wire/socket.h"

namespace rdmascope::compat::perftest {
namespace {

class TcpChannel : public ItemChannel {
 public:
  TcpChannel(Descriptor socket, const Stop& stop) : socket_(std::move(socket)), stop_(stop) {}

  // The ends take turns with items of about a hundred bytes, for which there is always room.
  bool write(std::string_view item) override {
    return send(socket_.get(), item.data(), item.size(), MSG_NOSIGNAL) == std::ssize(item);
  }
  std::optional<std::string> read(size_t bytes) override {
    if (!stop_.wait_for(socket_.get(), Deadline::after(50ms))) return {};
    std::string more(bytes - partial_.size(), '\0');
    const ssize_t count = recv(socket_.get(), more.data(), more.size(), 0);
    partial_.append(more, 0, static_cast<size_t>(std::max<ssize_t>(count, 0)));
    if (partial_.size() < bytes) return {};
    return std::exchange(partial_, {});
  }
  bool is_closed() override { return shows(socket_, POLLRDHUP) && !has_input(); }
  bool has_input() override {
    char first = 0;
    return recv(socket_.get(), &first, 1, MSG_PEEK) > 0;
  }

 private:
  Descriptor socket_;
  const Stop& stop_;
  std::string partial_;
};

Descriptor dial_server(const Test& test, const std::optional<host::Address>& bound,
                       const Stop& stop) {
  const host::HostAndPort server{test.server, test.port};
  const Deadline deadline = Deadline::after(test.timeout);
  std::vector<host::Address> addresses = host::resolve(server, deadline, stop);
  const int family = bound ? bound->family() : test.prefers_ipv6_address ? AF_INET6 : AF_INET;
  std::ranges::stable_sort(addresses, {}, [&](const auto& one) { return one.family() != family; });
  wire::Dial dial(server, std::move(addresses), deadline);
  if (bound) dial.bind_to(*bound);
  try {
    return dial.wait(stop);
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.error_number == ECONNREFUSED) throw no_server_error(test, std::move(fault));
    if (fault.error_number != EADDRNOTAVAIL || !bound) throw;
    fault.cause = "--bind_source_ip " + test.bind + " is not an address of this host";
    fault.remedy = "see them with: ip address";
    throw Error(fault);
  }
}

class SendChannel : public ItemChannel {
 public:
  SendChannel(const Test& test, const Stop& stop)
      : timeout_(test.timeout),
        mailbox_(stop),
        link_(test, 1, {.path = {.ack_timeout = kAckTimeout}}, mailbox_, stop) {}

  CmLink& link() { return link_; }
  const datapath::perftest::Mailbox::Target& place() const { return mailbox_.place(); }

  // The last item must have arrived before its QP goes.
  bool write(std::string_view item) override {
    if (is_closed()) return false;
    mailbox_.post(item);
    for (const Deadline deadline = Deadline::after(timeout_); mailbox_.is_sending();) {
      advance(kSlice);
      if (mailbox_.is_sending() && is_closed()) return false;
      if (deadline.expired()) throw Error(datapath::silence_fault("completion", timeout_));
    }
    return true;
  }
  std::optional<std::string> read(size_t /*bytes*/) override {
    if (mailbox_.inbox().empty()) advance(kSlice);
    if (mailbox_.inbox().empty()) return {};
    std::string item = std::move(mailbox_.inbox().front());
    mailbox_.inbox().pop_front();
    return item;
  }
  bool is_closed() override { return (is_flushed_ || link_.has_ended()) && !has_input(); }
  bool has_input() override {
    if (mailbox_.inbox().empty()) advance(0ns);
    return !mailbox_.inbox().empty();
  }

 private:
  static constexpr Duration kSlice = 50ms;
  // A second. Its items may queue behind all that a timed run has left on the link.
  static constexpr uint8_t kAckTimeout = 18;

  void advance(Duration wait) {
    try {
      if (!is_flushed_) mailbox_.advance(wait);
    } catch (const Error& error) {
      // On iWARP the end of the connection flushes the QP.
      if (error.fault().symptom != Symptom::connection_ended) throw;
      is_flushed_ = true;
    }
  }

  Duration timeout_;
  datapath::perftest::Mailbox mailbox_;
  CmLink link_;
  bool is_flushed_ = false;
};

CmAddresses route_to_server(const Test& test, const Stop& stop) {
  const std::string port =
      test.device.empty() ? "" : test.device + ":" + std::to_string(test.device_port);
  const CmAddresses route = route_to({test.server, test.port}, test.bind, test.timeout, stop, port,
                                     test.prefers_ipv6_address ? AF_INET6 : AF_INET);
  if (!route.source.is_gid()) return route;
  throw unsupported_error("could not reach " + test.server + " through rdma_cm",
                          "the InfiniBand port has no IPoIB address", "leave -R out at both ends");
}

}  // namespace

Error no_server_error(const Test& test, Fault fault) {
  const bool by_cm = test.meets_by_cm();
  fault.cause = fmt::format(
      "nothing listens on that port {}: the server is not running, has another "
      "-p, or was started {} -R",
      by_cm ? "through rdma_cm" : "over TCP", by_cm ? "without" : "with");
  fault.remedy =
      fmt::format("start {} there with the same options, but without HOST", test.program.name);
  fault.symptom = Symptom::none;
  return Error(std::move(fault));
}

std::unique_ptr<ItemChannel> open_tcp_channel(const Test& test, const Stop& stop,
                                              const std::function<void()>& on_listening) {
  std::optional<host::Address> bound;
  if (!test.bind.empty())
    bound =
        address_of(test.bind, test.timeout, stop, test.prefers_ipv6_address ? AF_INET6 : AF_INET);
  if (!test.server.empty())
    return std::make_unique<TcpChannel>(dial_server(test, bound, stop), stop);

  const Descriptor listener =
      bound ? wire::listen_on(bound->with_port(test.port)) : wire::listen_everywhere(test.port);
  on_listening();
  Callers callers(listener, 1, [](char first) { return first >= '0' && first <= '9'; });
  std::vector<Descriptor> spoken;
  while (spoken.empty()) callers.take_speakers(spoken, stop);
  return std::make_unique<TcpChannel>(std::move(spoken.front()), stop);
}

CmChannel open_cm_channel(const Test& test, const Stop& stop,
                          const std::function<void()>& on_listening) {
  auto channel = std::make_unique<SendChannel>(test, stop);
  std::optional<CmAddresses> route;
  if (test.server.empty()) {
    host::Address address = listening_address(test.bind, test.timeout, stop);
    if (address.is_any() && test.prefers_ipv6_address) address = host::Address::any(AF_INET6);
    route = CmAddresses{address, address};
    channel->link().listen(address);
    on_listening();
    channel->link().accept(true);
  } else {
    route = route_to_server(test, stop);
    channel->link().dial(*route);
  }
  const auto& [port, address] = channel->place();
  verbs::PortOptions taken{.device = port};
  if (address && !address->is_loopback()) taken.bind = address->host();
  return {std::move(channel), *route, std::move(taken)};
}

}  // namespace rdmascope::compat::perftest
