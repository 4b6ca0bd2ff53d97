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
  Json describe() const;
};

/// Chooses among `ports`: by the options, else the port that has `route_source` (the address from
/// which this host reaches the peer), else the fastest active one. It prefers RoCE v2, `family`,
/// and a GID that is not link-local; AF_IB asks for InfiniBand, by GID alone. Throws with the
/// reason when none will do.
Endpoint choose_endpoint(const std::vector<Port>& ports, const PortOptions& options,
                         const std::optional<host::Address>& route_source = {},
                         int family = AF_INET);

/// The same, among this host's ports. It opens only the device that it chooses.
Endpoint find_endpoint(const PortOptions& options,
                       const std::optional<host::Address>& route_source = {}, int family = AF_INET);

}  // namespace rdmascope::verbs
