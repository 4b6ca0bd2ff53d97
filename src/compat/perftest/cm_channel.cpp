#include "compat/perftest/channel.h"
#include "compat/perftest/cm_link.h"
#include "datapath/completion_fault.h"
#include "datapath/perftest/mailbox.h"

namespace rdmascope::compat::perftest {
namespace {

class SendChannel : public Channel {
 public:
  SendChannel(const Test& test, const Stop& stop)
      : timeout_(test.timeout),
        mailbox_(stop),
        link_(test, 1, {.path = {.ack_timeout = kAckTimeout}}, mailbox_, stop) {}

  CmLink& link() { return link_; }
  const datapath::perftest::Mailbox::Place& place() const { return mailbox_.place(); }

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

Route route_to_server(const Test& test, const Stop& stop) {
  const std::string port =
      test.device.empty() ? "" : test.device + ":" + std::to_string(test.device_port);
  const Route route = route_to({test.server, test.port}, test.bind, test.timeout, stop, port,
                               test.prefers_ipv6_address ? AF_INET6 : AF_INET);
  if (!route.source.is_gid()) return route;
  throw unsupported_error("could not reach " + test.server + " through rdma_cm",
                          "the InfiniBand port has no IPoIB address", "leave -R out at both ends");
}

}  // namespace

CmChannel open_cm_channel(const Test& test, const Stop& stop,
                          const std::function<void()>& on_listening) {
  auto channel = std::make_unique<SendChannel>(test, stop);
  std::optional<Route> route;
  if (test.server.empty()) {
    host::Address address = listening_address(test.bind, test.timeout, stop);
    if (address.is_any() && test.prefers_ipv6_address) address = host::Address::any(AF_INET6);
    route = Route{address, address};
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
