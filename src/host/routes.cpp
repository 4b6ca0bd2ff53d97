#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <cstdlib>

#include "host/interfaces.h"

namespace rdmascope::host {
namespace {

using RouteReply = Handle<nlmsghdr, std::free>;

void put_address(nl_msg& message, int type, const Address& address) {
  if (address.family() == AF_INET) {
    nla_put(&message, type, sizeof(in_addr),
            &reinterpret_cast<sockaddr_in*>(address.get())->sin_addr);
  } else {
    nla_put(&message, type, sizeof(in6_addr),
            &reinterpret_cast<sockaddr_in6*>(address.get())->sin6_addr);
  }
}

// The kernel answers before the request's send returns, so nothing here waits.
RouteReply ask_for_route(const InterfaceAddress& source, const Address& destination,
                         unsigned flags) {
  const Handle<nl_sock, nl_socket_free> socket(nl_socket_alloc());
  const Handle<nl_msg, nlmsg_free> request(nlmsg_alloc_simple(RTM_GETROUTE, 0));
  if (!socket || !request) return {};
  nl_socket_disable_auto_ack(socket.get());
  const uint8_t bits = destination.family() == AF_INET ? 32 : 128;
  rtmsg header{.rtm_family = static_cast<uint8_t>(destination.family()),
               .rtm_dst_len = bits,
               .rtm_src_len = bits,
               .rtm_flags = flags};
  nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO);
  put_address(*request, RTA_DST, destination);
  put_address(*request, RTA_SRC, source.address);
  nla_put_u32(request.get(), RTA_OIF, if_nametoindex(source.interface.c_str()));
  sockaddr_nl sender{};
  unsigned char* received = nullptr;
  if (nl_connect(socket.get(), NETLINK_ROUTE) < 0 || nl_socket_set_nonblocking(socket.get()) < 0 ||
      nl_send_auto(socket.get(), request.get()) < 0 ||
      nl_recv(socket.get(), &sender, &received, nullptr) <= 0)
    return {};
  return RouteReply(reinterpret_cast<nlmsghdr*>(received));
}

bool has_attribute(const RouteReply& route, int type) {
  return nlmsg_find_attr(route.get(), sizeof(rtmsg), type) != nullptr;
}

}  // namespace

Reach reach_of(const InterfaceAddress& source, const Address& destination) {
  if (source.address.family() != destination.family()) return Reach::none;
  if (!interface_of(destination).empty()) return Reach::local;
  if (source.address.is_link_local() || destination.is_link_local())
    return destination.is_link_local() ? Reach::on_link : Reach::none;
  const RouteReply route = ask_for_route(source, destination, 0);
  if (!route) return Reach::unrouted;
  if (route->nlmsg_type != RTM_NEWROUTE) return Reach::none;
  // IPv6 takes the interface as a mere preference once it has a source address.
  nlattr* leaves_by = nlmsg_find_attr(route.get(), sizeof(rtmsg), RTA_OIF);
  if (leaves_by != nullptr && nla_get_u32(leaves_by) != if_nametoindex(source.interface.c_str()))
    return Reach::none;
  if (has_attribute(route, RTA_GATEWAY) || has_attribute(route, RTA_VIA))
    return Reach::through_gateway;
  const RouteReply entry = ask_for_route(source, destination, RTM_F_FIB_MATCH);
  return entry && entry->nlmsg_type == RTM_NEWROUTE ? Reach::on_link : Reach::unrouted;
}

}  // namespace rdmascope::host
