#include "fabric/tracer.h"

#include <infiniband/verbs.h>
#include <linux/errqueue.h>

namespace rdmascope::fabric {
namespace {

constexpr uint16_t kRocePort = 4791;
/// A switch answers from its CPU, and drops what is over its limit.
constexpr Duration kAnswerTime = 60ms;
constexpr unsigned kTries = 2;
/// IPV6_FLOWINFO_SEND, which the headers of the portable build hide.
constexpr int kSendFlowLabel = 33;

/// Asks one router at a time, since an answer need not quote more than the packet's headers.
class Trace {
 public:
  Trace(const TraceOrder& order, uint8_t tos)
      : hops(order.routers),
        is_ipv6_(order.target.family() == AF_INET6),
        socket_(socket(order.target.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
        hop_(order.first) {
    const std::string& interface = order.source.interface;
    setsockopt(descriptor(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(),
               static_cast<socklen_t>(interface.size()));
    const int on = 1;
    setsockopt(descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    set(IP_RECVERR, IPV6_RECVERR, on);
    set(IP_TOS, IPV6_TCLASS, tos);
    const host::Address own =
        order.source.address.with_port(ibv_flow_label_to_udp_sport(order.label));
    const host::Address target = order.target.with_port(kRocePort);
    if (is_ipv6_) {
      set(0, kSendFlowLabel, on);
      reinterpret_cast<sockaddr_in6*>(target.get())->sin6_flowinfo = htonl(order.label);
    }
    // Another program may hold the port. The path then stays unknown.
    if (bind(descriptor(), own.get(), own.size()) != 0 ||
        connect(descriptor(), target.get(), target.size()) != 0)
      hop_ = order.routers;
  }

  int descriptor() const { return socket_.get(); }

  /// False once it has ended.
  bool advance() {
    while (hop_ < hops.size() && take_answer()) continue;
    if (!answer_by_.expired()) return hop_ < hops.size();
    if (tries_ == kTries) go_on();
    if (hop_ >= hops.size()) return false;
    if (set(IP_TTL, IPV6_UNICAST_HOPS, hop_ + 1)) send(descriptor(), &hop_, sizeof hop_, 0);
    ++tries_;
    answer_by_ = Deadline::after(kAnswerTime);
    return true;
  }

  Hops hops;

 private:
  bool set(int for_ipv4, int for_ipv6, int value) {
    return setsockopt(descriptor(), is_ipv6_ ? SOL_IPV6 : SOL_IP, is_ipv6_ ? for_ipv6 : for_ipv4,
                      &value, sizeof value) == 0;
  }

  void go_on() {
    ++hop_;
    tries_ = 0;
    answer_by_ = Deadline::after(0s);
  }

  bool take_answer() {
    constexpr uint8_t kTimeExceeded = 11;
    constexpr uint8_t kTimeExceededInIpv6 = 3;
    uint8_t asked = hop_;
    iovec quoted{&asked, sizeof asked};
    alignas(cmsghdr) std::array<std::byte, 128> control{};
    msghdr message{.msg_iov = &quoted,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    if (recvmsg(descriptor(), &message, MSG_ERRQUEUE) < 0) return false;
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header == nullptr || asked > hop_) return true;
    const auto* error = reinterpret_cast<const sock_extended_err*>(CMSG_DATA(header));
    const auto router = host::Address::from(*reinterpret_cast<const sockaddr*>(error + 1));
    if (!router || error->ee_type != (is_ipv6_ ? kTimeExceededInIpv6 : kTimeExceeded)) return true;
    hops[asked] = router->host();
    if (asked == hop_) go_on();
    return true;
  }

  bool is_ipv6_;
  Descriptor socket_;
  uint8_t hop_;
  unsigned tries_ = 0;
  Deadline answer_by_ = Deadline::after(0s);
};

}  // namespace

std::vector<Hops> trace(std::span<const TraceOrder> orders, uint8_t tos, const Stop& stop) {
  std::vector<Trace> traces;
  traces.reserve(orders.size());
  for (const TraceOrder& order : orders) traces.emplace_back(order, tos);
  for (std::vector<pollfd> open;; open.clear()) {
    stop.check();
    for (Trace& one : traces) {
      if (one.advance()) open.push_back({one.descriptor()});
    }
    if (open.empty()) break;
    poll(open.data(), open.size(), 10);
  }
  std::vector<Hops> paths;
  paths.reserve(traces.size());
  for (Trace& one : traces) paths.push_back(std::move(one.hops));
  return paths;
}

}  // namespace rdmascope::fabric
