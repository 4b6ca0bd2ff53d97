#pragma once

#include "verbs/endpoint.h"
#include "verbs/fabric_options.h"

namespace rdmascope {

/// One address of one port: all that ends tell each other of it, and all that a mesh's root knows.
/// Over TCP there is one, without a name.
struct PortOffer {
  std::string port;  // "mlx5_0:1"
  verbs::Fabric fabric = verbs::Fabric::roce;
  bool is_software = false;
  double line_rate = 0;
  uint32_t gid_index = 0;
  ibv_gid gid{};
  uint16_t lid = 0;
  std::vector<uint16_t> partition_keys;
  std::optional<host::Address> address;
  std::string interface;
  uint32_t cables = 1;
  bool is_in_pod = false;
  /// Of a port's several addresses, the kernel sends from this one through a gateway.
  bool is_routed = false;
  /// Only a mesh has these four. On Ethernet, whether another port of its host cannot reach it.
  bool is_deaf_to_own_host = false;
  /// Empty on InfiniBand and for a link-local address, where an address says nothing of the rail.
  std::string subnet;
  uint32_t number = 0;  // its place among its member's offers
  uint32_t host = 0;    // the root's number for its machine
  SPARSE_FIELDS(port, fabric, is_software, line_rate, gid_index, gid, lid, partition_keys, address,
                cables, is_in_pod, is_routed, is_deaf_to_own_host, subnet, number)
  void after_decoding();

  /// "mlx5_0:1 (192.0.2.1)", "mlx5_0:1 (LID 7)"
  std::string title() const;
  double rate_of_one_qp() const { return line_rate / std::max(cables, 1U); }
  std::string device() const { return port.substr(0, port.rfind(':')); }
  bool is_at_address_of(const PortOffer& other) const {
    return lid == other.lid && std::ranges::equal(gid.raw, other.gid.raw);
  }
  bool is_link_local() const { return address && address->is_link_local(); }
  /// Empty unless TCP can be dialled there.
  std::string dialled_at() const { return address && !is_link_local() ? address->host() : ""; }
  /// This port of `device`, which is open. `partition` is a partition's number. Throws if it can no
  /// longer be used.
  verbs::Endpoint endpoint_on(const verbs::Device& device, std::optional<uint16_t> partition) const;
};
using PortOffers = std::vector<PortOffer>;
constexpr size_t kMostOffers = 256;

/// What --gid-index and --bind leave of `ports`, the fastest first. `control` is the local address
/// of the control connection. Throws with the reason if that is nothing.
PortOffers offers_from(const std::vector<verbs::Port>& ports, const verbs::PortOptions& options,
                       const std::optional<host::Address>& control);

/// For an end that agrees with no peer: the port that has `route_source` (the address from which
/// this host reaches the peer), or else the first of the offers, with a preference for `family`.
/// AF_IB asks for InfiniBand, by GID alone. Throws with the reason when none will do.
verbs::Endpoint choose_endpoint(const std::vector<verbs::Port>& ports,
                                const verbs::PortOptions& options,
                                const std::optional<host::Address>& route_source = {},
                                int family = AF_INET);
/// The same, among this host's ports. It opens only the device that it chooses.
verbs::Endpoint find_endpoint(const verbs::PortOptions& options,
                              const std::optional<host::Address>& route_source = {},
                              int family = AF_INET);

struct DownPort {
  std::string port;
  /// It has an address, has or has had a cable, or --device has its very name. Any other may be
  /// unused.
  bool should_work = false;
  /// As an offer's.
  std::string subnet;
  FIELDS(port, should_work, subnet)
};
using DownPorts = std::vector<DownPort>;
DownPorts down_ports_among(const std::vector<verbs::Port>& ports, const std::string& devices);
/// Why one of these is out of use, though it may have been meant in place of that interface.
std::optional<Fault> trouble_of_idle_ports(const std::vector<verbs::Port>& ports,
                                           const std::string& taken);

/// The ports that an end can bring.
struct Survey {
  PortOffers offers;
  DownPorts down;
  /// How many more the options leave out.
  size_t left_out = 0;
  /// Those of the offers that the root has set aside for want of an address.
  PortOffers unaddressed;
  /// The names in the mesh's --device that this host lacks. Hosts may differ, so the root judges.
  std::vector<std::string> unmatched_names;
  /// Its end of the connection to the root, as it sees that itself.
  std::optional<host::Address> control_address;
  /// The same for the members of one host.
  std::string machine;
  /// And for those that share its network namespace.
  std::string network;
  SPARSE_FIELDS(offers, down, left_out, unmatched_names, control_address, machine, network)

  /// Takes this host's ports, among those that `options` allow and, unless it is empty, those that
  /// the list `devices` names. It opens none. Throws with the reason if none is usable.
  void add_own_ports(const verbs::PortOptions& options, const std::string& devices);
};

}  // namespace rdmascope

CODEC(extern, rdmascope::PortOffer);
