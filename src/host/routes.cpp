#include "host/routes.h"

#include <fmt/ranges.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>

#include <cstring>

#include "host/netlink.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

void put_address(const Netlink& call, int type, const Address& address) {
  const std::span<const uint8_t> bytes = bytes_in(address.get(), address.family());
  nla_put(call.request(), type, static_cast<int>(bytes.size()), bytes.data());
}

std::optional<Address> address_in(nlattr* attribute) {
  const std::span<const uint8_t> given = Netlink::items_of(attribute);
  if (given.size() != sizeof(in_addr) && given.size() != sizeof(in6_addr)) return {};
  const Address address = Address::any(given.size() == sizeof(in_addr) ? AF_INET : AF_INET6);
  std::ranges::copy(given, bytes_in(address.get(), address.family()).begin());
  return address;
}

uint32_t number_in(nlattr* attribute) { return attribute == nullptr ? 0 : nla_get_u32(attribute); }

/// Without an interface, the kernel chooses one. It has no answer where there is no route.
Netlink ask_for_route(const InterfaceAddress& source, const Address& destination, unsigned flags) {
  const uint8_t bits = destination.family() == AF_INET ? 32 : 128;
  Netlink call(NETLINK_ROUTE, RTM_GETROUTE,
               rtmsg{.rtm_family = static_cast<uint8_t>(destination.family()),
                     .rtm_dst_len = bits,
                     .rtm_src_len = bits,
                     .rtm_flags = flags});
  put_address(call, RTA_DST, destination);
  put_address(call, RTA_SRC, source.address);
  if (!source.interface.empty())
    nla_put_u32(call.request(), RTA_OIF, if_nametoindex(source.interface.c_str()));
  call.ask();
  return call;
}

std::string name_of_interface(uint32_t index) {
  std::array<char, IF_NAMESIZE> name{};
  return if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

void read_link(Way& way) {
  Netlink link(NETLINK_ROUTE, RTM_GETLINK,
               ifinfomsg{.ifi_index = static_cast<int>(if_nametoindex(way.interface.c_str()))});
  if (link.ask() != 0) return;
  const auto is = [&](int which, std::string_view kind) {
    nlattr* found = link.find({IFLA_LINKINFO, which});
    return found != nullptr && nla_get_string(found) == kind;
  };
  nlattr* vlan = link.find({IFLA_LINKINFO, IFLA_INFO_DATA, IFLA_VLAN_ID});
  if (is(IFLA_INFO_KIND, "vlan") && vlan != nullptr) way.vlan = nla_get_u16(vlan);
  if (is(IFLA_INFO_SLAVE_KIND, "vrf"))
    way.vrf = name_of_interface(number_in(link.find({IFLA_MASTER})));
  way.answers_arp = (link.header<ifinfomsg>().ifi_flags & IFF_NOARP) == 0;
}

/// Gives the entry's state.
uint16_t read_neighbour(const Address& next_hop, Way& way) {
  Netlink entry(NETLINK_ROUTE, RTM_GETNEIGH,
                ndmsg{.ndm_family = static_cast<uint8_t>(next_hop.family()),
                      .ndm_ifindex = static_cast<int>(if_nametoindex(way.interface.c_str()))});
  put_address(entry, NDA_DST, next_hop);
  if (entry.ask() != 0) return NUD_NONE;
  way.neighbour =
      fmt::format("{:02x}", fmt::join(Netlink::items_of(entry.find({NDA_LLADDR})), ":"));
  way.is_neighbour_static = (entry.header<ndmsg>().ndm_state & (NUD_PERMANENT | NUD_NOARP)) != 0;
  return entry.header<ndmsg>().ndm_state;
}

// The kernel is slow to check an old entry, so there only the refusal of the datagram tells.
bool answers(const InterfaceAddress& own, const Address& neighbour) {
  constexpr int kPatienceMs = 40;
  const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  setsockopt(probe.get(), SOL_SOCKET, SO_BINDTODEVICE, own.interface.data(),
             static_cast<socklen_t>(own.interface.size()));
  const Address discard = neighbour.with_port(9);
  if (connect(probe.get(), discard.get(), discard.size()) != 0) return false;
  send(probe.get(), nullptr, 0, 0);
  pollfd refusal{probe.get(), POLLIN, 0};
  poll(&refusal, 1, kPatienceMs);
  Way way{own.interface};
  return (recv(probe.get(), nullptr, 0, 0) < 0 && errno == ECONNREFUSED) ||
         read_neighbour(neighbour, way) == NUD_REACHABLE;
}

}  // namespace

std::optional<Address> source_toward(const Address& peer) {
  const Descriptor probe(socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Address target = peer.with_port(9);
  if (!probe || connect(probe.get(), target.get(), target.size()) != 0) return {};
  const auto source = Address::local_end(probe.get());
  if (!source) return {};
  return source->with_port(0);
}

std::vector<Address> sources_of_routes(const std::string& interface) {
  Netlink routes(NETLINK_ROUTE, RTM_GETROUTE, rtmsg{}, NLM_F_DUMP);
  routes.ask();
  const uint32_t index = if_nametoindex(interface.c_str());
  std::map<std::string, std::optional<Address>> sources;
  for (size_t route = 0; route < routes.answers(); ++route) {
    const auto gateway = address_in(routes.find({RTA_GATEWAY}, route));
    if (!gateway || number_in(routes.find({RTA_OIF}, route)) != index) continue;
    if (const auto preferred = address_in(routes.find({RTA_PREFSRC}, route))) {
      sources[preferred->host()] = preferred;
    } else if (!sources.contains(gateway->host())) {
      sources[gateway->host()] = source_toward(*gateway);
    }
  }
  std::vector<Address> found;
  for (const auto& [key, source] : sources) {
    if (source) found.push_back(*source);
  }
  return found;
}

Reach reach_of(const InterfaceAddress& source, const Address& destination) {
  if (source.address.family() != destination.family()) return Reach::none;
  if (!interface_of(destination).empty()) return Reach::local;
  if (source.address.is_link_local() || destination.is_link_local())
    return destination.is_link_local() ? Reach::on_link : Reach::none;
  const Netlink route = ask_for_route(source, destination, 0);
  if (route.answers() == 0) return route.was_refused() ? Reach::none : Reach::unrouted;
  // IPv6 takes the interface as a mere preference once it has a source address.
  const uint32_t leaves_by = number_in(route.find({RTA_OIF}));
  if (leaves_by != 0 && leaves_by != if_nametoindex(source.interface.c_str())) return Reach::none;
  if (route.find({RTA_GATEWAY}) != nullptr || route.find({RTA_VIA}) != nullptr)
    return Reach::through_gateway;
  return ask_for_route(source, destination, RTM_F_FIB_MATCH).answers() > 0 ? Reach::on_link
                                                                           : Reach::unrouted;
}

bool takes_default_route(const Address& source, const Address& destination) {
  const Netlink route = ask_for_route({"", source}, destination, RTM_F_FIB_MATCH);
  return route.answers() > 0 && route.header<rtmsg>().rtm_dst_len == 0;
}

Way way_between(const InterfaceAddress& own, const Address& peer) {
  const auto text_of = [](const Address& one) {
    return one.host().substr(0, one.host().find('%'));
  };
  Way way{own.interface, text_of(own.address), text_of(peer), hardware_address_of(own.interface),
          subnet_of(own.address)};
  read_link(way);
  way.crosses_vrfs = read_number("/proc/sys/net/ipv4/udp_l3mdev_accept") == 1U;
  way.reach = reach_of(own, peer);
  const Netlink route = ask_for_route(own, peer, 0);
  const auto gateway = address_in(route.find({RTA_GATEWAY}));
  if (gateway) way.gateway = gateway->host();
  way.route_mtu = number_in(route.find({RTA_METRICS, RTAX_MTU}));
  read_neighbour(gateway.value_or(peer), way);
  if (peer.family() != AF_INET) return way;

  way.answers_arp &= ipv4_setting(own.interface, "arp_ignore") != 8;
  for (const std::string& rival : arp_rivals_of(own))
    way.arp_rivals[hardware_address_of(rival)] = rival;
  const std::string back =
      name_of_interface(number_in(ask_for_route({"", own.address}, peer, 0).find({RTA_OIF})));
  if (back != own.interface && way.vrf.empty() && ipv4_setting(own.interface, "rp_filter") == 1)
    way.reverse_path = back;
  return way;
}

std::string find_live_neighbour(const InterfaceAddress& own) {
  const std::string subnet = subnet_of(own.address);
  if (own.address.family() != AF_INET || subnet.empty()) return "";
  const auto others =
      static_cast<uint32_t>(uint64_t{UINT32_MAX} >> std::stoi(subnet.substr(subnet.find('/') + 1)));
  // Only a /31 has no addresses set aside.
  const uint32_t margin = others > 1 ? 1 : 0;
  for (const uint32_t place : {margin, others - margin}) {
    Address neighbour = own.address;
    in_addr_t& number = reinterpret_cast<sockaddr_in*>(neighbour.get())->sin_addr.s_addr;
    number = htonl((ntohl(number) & ~others) | place);
    if (reach_of(own, neighbour) == Reach::on_link && answers(own, neighbour))
      return neighbour.host();
  }
  return "";
}

std::string vrf_toward(const Address& peer) {
  for (const InterfaceAddress& own : interface_addresses()) {
    Way way{own.interface};
    read_link(way);
    if (!way.vrf.empty() && reach_of(own, peer) <= Reach::through_gateway) return way.vrf;
  }
  return "";
}

}  // namespace rdmascope::host
