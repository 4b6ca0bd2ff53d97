#pragma once

#include "host/sysfs.h"
#include "verbs/port.h"

namespace rdmascope::verbs {

/// The port, GID and address that one end of a run uses.
struct Endpoint {
  Port port;
  Gid gid;
  std::optional<host::Address> address;  // none on InfiniBand without IPoIB
  /// On InfiniBand, where this port has the partition that both ends agreed on.
  std::optional<uint16_t> partition_index;

  /// For rdma_cm: the address, or on InfiniBand without one the GID. Throws if there is none.
  host::Address cm_address() const {
    if (!port.provider().has_cm || port.fabric() == Fabric::efa) {
      throw unsupported_error(
          "port " + port.name() + " has no rdma_cm",
          "it is neither InfiniBand, RoCE nor iWARP; EFA, for one, has no connections",
          "rdmascope startup times its first byte; give a mesh another --benchmark");
    }
    if (address) return *address;
    if (port.fabric() == Fabric::infiniband) {
      const size_t index = partition_index.value_or(0);
      return index < port.partition_keys.size()
                 ? host::Address::of_gid(gid.value.raw, port.partition_keys[index])
                 : host::Address::of_gid(gid.value.raw);
    }
    throw unsupported_error("port " + port.name() + " has no IP address, which rdma_cm needs",
                            "its network interface, " + port.interface + ", has none",
                            "sudo ip address add ADDRESS/PREFIX dev " + port.interface);
  }

  /// The port's, less what an IPv6 header and a VLAN tag take.
  double payload_ceiling(uint32_t mtu) const {
    constexpr uint32_t kLongerIpv6Header = 20;
    constexpr uint32_t kVlanTag = 4;
    uint32_t more = 0;
    if (port.is_roce()) {
      if (gid.type == IBV_GID_TYPE_ROCE_V2 && gid.address().family() == AF_INET6)
        more += kLongerIpv6Header;
      if (host::read_line(host::interface_directory(gid.interface) / "uevent") == "DEVTYPE=vlan")
        more += kVlanTag;
    } else if (port.needs_gid()) {
      more += sizeof(ibv_grh);
    }
    return port.payload_ceiling(mtu, more);
  }

  /// The port's description, with the GID and the address.
  host::PortFacts describe() const {
    host::PortFacts facts = port.describe();
    facts.gid = verbs::describe(gid);
    if (address) facts.address = address->host();
    if (partition_index) facts.partition_key = port.partition_keys.at(*partition_index);
    return facts;
  }
};

}  // namespace rdmascope::verbs
