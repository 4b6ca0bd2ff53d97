#pragma once

#include "base/json.h"
#include "host/facts.h"
#include "host/network.h"
#include "verbs/device.h"
#include "verbs/provider.h"

namespace rdmascope::verbs {

enum class Fabric { infiniband, roce, iwarp, efa };

/// What each source says of a link, in bits a second; 0 where it says nothing.
struct RateReadings {
  /// ibv_query_port_speed, which alone knows what a bond or a virtual function has left.
  double effective = 0;
  double of_interface = 0;
  /// The lanes times their speed.
  double of_lanes = 0;
  bool has_true_lanes = false;
};

/// The reading that can be trusted on such a port; 0 if there is none.
double line_rate_from(Fabric fabric, const RateReadings& readings);

/// From ibv_port_attr's active_width and its active_speed, or active_speed_ex.
double rate_of_lanes(uint8_t width, uint32_t speed);
double rate_of_interface(const std::string& interface);
/// That of the fastest cable under it, which for a bond is less.
double rate_of_one_cable(const std::string& interface);
/// 0 with an rdma-core before 62, or a driver that does not tell.
double effective_rate(ibv_context& context, uint8_t port);

struct Gid {
  uint32_t index = 0;
  ibv_gid value{};
  ibv_gid_type type = IBV_GID_TYPE_IB;
  std::string interface;  // empty on InfiniBand

  /// On RoCE, the IP address that it stands for.
  host::Address address() const;
  std::string_view type_name() const;
};

/// What a port was like when it was read.
struct Port {
  std::string device;
  uint8_t number = 1;
  bool is_iwarp = false;
  ibv_device_attr limits{};
  ibv_port_attr attributes{};
  /// Those usable from this network namespace.
  std::vector<Gid> gids;
  /// What rdma_cm can bind to: the addresses of its Ethernet or IPoIB interfaces.
  std::vector<host::InterfaceAddress> addresses;
  /// Its own network interface, or the first that is on it. Empty if this namespace has none.
  std::string interface;
  /// On InfiniBand, by index; 0 for an empty entry.
  std::vector<uint16_t> partition_keys;
  /// In bits a second, as the link is sold. 0 where unknown.
  double line_rate = 0;
  /// How many carry that together. A QP uses one of a bond's.
  uint32_t cables = 1;
  /// These two are known once its device has been open. The first EFAs have no WRITE.
  bool has_writes = true;
  std::optional<uint32_t> netlink_index;

  /// "rxe0:1"
  std::string name() const { return device + ":" + std::to_string(number); }
  bool is_active() const { return attributes.state == IBV_PORT_ACTIVE; }
  bool is_roce() const { return attributes.link_layer == IBV_LINK_LAYER_ETHERNET && !is_iwarp; }
  Fabric fabric() const;
  /// By the vendor's number, so only of a port whose device has been open.
  const Provider& provider() const;
  bool is_efa() const { return provider().name == "efa"; }
  double rate_of_one_qp() const { return line_rate / cables; }
  /// Whether every address on it needs a GID. On InfiniBand a LID may do.
  bool needs_gid() const {
    return attributes.link_layer != IBV_LINK_LAYER_INFINIBAND ||
           (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  }
  /// Soft-RoCE or Soft-iWARP.
  bool is_software() const;
  bool has_address(const host::Address& address) const;
  /// Where its table has that partition, as a full member if it is both.
  std::optional<uint16_t> index_of_partition(uint16_t partition) const;
  uint32_t mtu_bytes() const;

  /// The most bits of payload a second, in packets of `mtu` bytes of payload, each with
  /// `more_header_bytes` beyond the fabric's least. 0 where unknown.
  double payload_ceiling(uint32_t mtu, uint32_t more_header_bytes = 0) const;
  /// Its device, firmware, link and limits, as a result records them.
  host::PortFacts describe() const;
};

std::vector<Port> ports_of(const Device& device);
/// Those that `list`, a DeviceFilter, allows, of every device that opens. It opens no other.
/// Throws for a name that matches nothing, or if there is a device and none opens.
std::vector<Port> all_ports(const std::string& list = "");
/// The same from sysfs, without opening a device. Of `attributes` it gives only the state, the link
/// layer and the LID, and of `limits` nothing. `option` is what an error calls the list.
std::vector<Port> survey_ports(const std::string& list = "",
                               const std::string& option = "--device");
/// Those of `ports` that `list` allows. Throws likewise.
std::vector<Port> ports_named(std::vector<Port> ports, const std::string& list,
                              const std::string& option = "--device");

/// A partition key is a partition's number and a bit for full membership, which one end needs.
constexpr uint16_t kFullMember = 0x8000;
constexpr uint16_t partition_of(uint16_t key) { return key & (kFullMember - 1); }

constexpr uint32_t bytes_of(ibv_mtu mtu) { return 128U << static_cast<unsigned>(mtu); }
/// The largest MTU of at most `bytes`.
ibv_mtu mtu_of(uint64_t bytes);

inline host::GidFacts describe(const Gid& gid) {
  return {gid.index, gid.address().host(), std::string(gid.type_name()), gid.interface};
}

}  // namespace rdmascope::verbs
