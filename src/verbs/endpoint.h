#pragma once

#include "verbs/fabric_options.h"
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
  host::Address cm_address() const;
  /// The port's, less what an IPv6 header and a VLAN tag take.
  double payload_ceiling(uint32_t mtu) const;
  /// The port's description, with the GID and the address.
  host::PortFacts describe() const;
};

}  // namespace rdmascope::verbs
