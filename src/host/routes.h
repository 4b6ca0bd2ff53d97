#pragma once

#include <map>

#include "host/network.h"

// What the kernel's tables say of the way to a peer. Nothing here sends a packet.

namespace rdmascope::host {

/// The address that the routing table would send to `peer` from.
std::optional<Address> source_toward(const Address& peer);
/// Those that it would send from through the gateways of this interface.
std::vector<Address> sources_of_routes(const std::string& interface);

/// How the kernel would send, from the best way to none.
enum class Reach {
  on_link,
  through_gateway,
  /// No route fits, so IPv4 asks for the address on the link all the same.
  unrouted,
  /// The address is one of this host's own.
  local,
  none,
};

/// Looks the route up as RDMA does, by source address and interface, so that routing rules and VRFs
/// count. A kernel that cannot be asked gives `unrouted`.
Reach reach_of(const InterfaceAddress& source, const Address& destination);

bool takes_default_route(const Address& source, const Address& destination);

/// All of that, from one address of this host.
struct Way {
  std::string interface;
  std::string source;
  std::string target;
  std::string hardware_address;
  std::string subnet;
  /// 0 without one.
  uint16_t vlan = 0;
  std::string vrf;
  /// Whether sockets outside a VRF, such as Soft-RoCE's, get the UDP that comes in through one.
  bool crosses_vrfs = false;

  Reach reach = Reach::on_link;
  std::string gateway;
  /// 0 unless the route has its own.
  uint32_t route_mtu = 0;
  /// Where the route by source address alone leaves, if that is elsewhere and rp_filter minds it.
  std::string reverse_path;

  /// The hardware address that it has for the gateway, or else for the peer. Empty if none has
  /// answered, and nothing if it has not asked.
  std::optional<std::string> neighbour;
  bool is_neighbour_static = false;
  /// An address on the link that answers, where the gateway does not.
  std::string other_neighbour;
  bool answers_arp = true;
  /// By hardware address, the interfaces that may answer ARP in its place.
  std::map<std::string, std::string> arp_rivals;
  SPARSE_FIELDS(interface, source, target, hardware_address, subnet, vlan, vrf, crosses_vrfs, reach,
                gateway, route_mtu, reverse_path, neighbour, is_neighbour_static, other_neighbour,
                answers_arp, arp_rivals)
};

Way way_between(const InterfaceAddress& own, const Address& peer);
/// Sends an empty datagram to each end of its IPv4 subnet, where routers usually are, and gives an
/// address that answers; empty if none does.
std::string find_live_neighbour(const InterfaceAddress& own);
/// The VRF that has a route there; empty if none has.
std::string vrf_toward(const Address& peer);

}  // namespace rdmascope::host
