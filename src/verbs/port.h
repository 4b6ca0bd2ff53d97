#pragma once

#include "base/json.h"
#include "host/interfaces.h"
#include "verbs/device.h"

namespace rdmascope::verbs {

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

  /// "rxe0:1"
  std::string name() const { return device + ":" + std::to_string(number); }
  bool is_active() const { return attributes.state == IBV_PORT_ACTIVE; }
  bool is_roce() const { return attributes.link_layer == IBV_LINK_LAYER_ETHERNET && !is_iwarp; }
  /// Amazon's adapter: of the standard transports it has only UD, and it signals every send.
  bool is_efa() const { return limits.vendor_id == 0x1d0f; }
  /// Whether every address on it needs a GID. On InfiniBand a LID may do.
  bool needs_gid() const {
    return attributes.link_layer != IBV_LINK_LAYER_INFINIBAND ||
           (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  }
  /// Soft-RoCE or Soft-iWARP.
  bool is_software() const;
  bool has_address(const host::Address& address) const;
  uint32_t mtu_bytes() const;
  /// 0 where unknown.
  double bits_per_second() const;
  /// Its device, firmware, link and limits, as a result records them.
  Json describe() const;
};

std::vector<Port> ports_of(const Device& device);
/// Of every device that opens. Throws only if there is a device and none opens.
std::vector<Port> all_ports();

constexpr uint32_t bytes_of(ibv_mtu mtu) { return 128U << static_cast<unsigned>(mtu); }
/// The largest MTU of at most `bytes`.
ibv_mtu mtu_of(uint64_t bytes);

Json describe(const Gid& gid);

}  // namespace rdmascope::verbs
