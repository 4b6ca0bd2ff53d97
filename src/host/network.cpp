#include "host/network.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/handle.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

Handle<ifaddrs, freeifaddrs> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw call_error("could not list the interfaces", "getifaddrs");
  return Handle<ifaddrs, freeifaddrs>(first);
}

std::span<uint8_t> bytes_in(sockaddr* address, int family) {
  if (family == AF_INET6) return reinterpret_cast<sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<uint8_t*>(&reinterpret_cast<sockaddr_in*>(address)->sin_addr),
          sizeof(in_addr)};
}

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

uint32_t ipv4_bits(const sockaddr* address) {
  return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr;
}

uint64_t ipv4_setting(const std::string& interface, const char* name) {
  const std::filesystem::path settings = "/proc/sys/net/ipv4/conf";
  return std::max(read_number(settings / "all" / name).value_or(0),
                  read_number(settings / interface / name).value_or(0));
}

bool answers_for_others(const std::string& interface) {
  const uint64_t ignores = ipv4_setting(interface, "arp_ignore");
  return ignores != 1 && ignores != 2 && ignores != 8 && ipv4_setting(interface, "arp_filter") == 0;
}

// An interface answers only for the addresses of its own VRF.
std::string master_index_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/master/ifindex");
}

}  // namespace

std::vector<InterfaceAddress> interface_addresses() {
  const auto list = list_interfaces();
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto address = Address::from(*entry->ifa_addr)) {
      const std::string label = entry->ifa_name;  // "eth0:1" for an alias
      found.push_back({label.substr(0, label.find(':')), *address});
    }
  }
  return found;
}

std::string interface_of(const Address& address) {
  for (const InterfaceAddress& entry : interface_addresses()) {
    if (entry.address.same_host(address)) return entry.interface;
  }
  return "";
}

std::string subnet_of(const Address& address) {
  const auto list = list_interfaces();
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr) continue;
    const auto own = Address::from(*entry->ifa_addr);
    if (!own || !own->same_host(address)) continue;
    const std::span<uint8_t> bytes = bytes_in(entry->ifa_addr, address.family());
    const std::span<uint8_t> mask = bytes_in(entry->ifa_netmask, address.family());
    int prefix = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      bytes[at] &= mask[at];
      prefix += std::popcount(mask[at]);
    }
    return Address::from(*entry->ifa_addr).value_or(address).host() + "/" + std::to_string(prefix);
  }
  return "";
}

std::optional<Address> source_toward(const Address& peer) {
  const Descriptor probe(socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Address target = peer.with_port(9);
  if (!probe || connect(probe.get(), target.get(), target.size()) != 0) return {};
  const auto source = Address::local_end(probe.get());
  if (!source) return {};
  return source->with_port(0);
}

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

std::vector<std::string> arp_rivals_of(const InterfaceAddress& port) {
  const auto& own = port.address;
  ifaddrs* first = nullptr;
  if (own.family() != AF_INET || getifaddrs(&first) != 0) return {};
  const Handle<ifaddrs, freeifaddrs> list(first);

  std::vector<std::string> rivals;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK | IFF_NOARP)) != IFF_RUNNING ||
        ((ipv4_bits(entry->ifa_addr) ^ ipv4_bits(own.get())) & ipv4_bits(entry->ifa_netmask)) != 0)
      continue;
    const std::string label = entry->ifa_name;
    const std::string interface = label.substr(0, label.find(':'));
    if (interface != port.interface && answers_for_others(interface) &&
        master_index_of(interface) == master_index_of(port.interface) &&
        std::ranges::count(rivals, interface) == 0)
      rivals.push_back(interface);
  }
  return rivals;
}

bool hears_own_host(const InterfaceAddress& own) {
  return own.address.family() != AF_INET || ipv4_setting(own.interface, "accept_local") != 0 ||
         !master_index_of(own.interface).empty();
}

// Only the first namespace has this setting.
bool is_in_pod() {
  static const bool kIsInPod = read_number("/proc/sys/net/core/somaxconn") &&
                               !read_number("/proc/sys/net/core/netdev_max_backlog");
  return kIsInPod;
}

std::string hardware_address_of(const std::string& interface) {
  return read_line("/sys/class/net/" + interface + "/address");
}

std::string neighbour_of(const Address& peer, const std::string& interface) {
  std::ifstream table("/proc/self/net/arp");
  for (std::string line; std::getline(table, line);) {
    std::istringstream row(line);
    std::string address;
    std::string hardware_address;
    std::string device;
    std::string skipped;
    row >> address >> skipped >> skipped >> hardware_address >> skipped >> device;
    if (address == peer.host() && device == interface) return hardware_address;
  }
  return "";
}

}  // namespace rdmascope::host
