#pragma once

#include "host/network.h"

namespace rdmascope::fabric {

/// The address from which each router of a path has answered, in order; empty where none has.
using Hops = std::vector<std::string>;

/// A label below this is the low bits of its UDP source port, so no two share a port.
constexpr uint32_t kLabels = 1 << 14;
constexpr uint8_t kMostRouters = 7;

struct TraceOrder {
  host::InterfaceAddress source;
  host::Address target;
  uint32_t label = 0;
  /// It asks those from `first`, which counts from 0, to the last. No packet reaches the target.
  uint8_t first = 0;
  uint8_t routers = 0;
};

/// Follows the paths that RoCE v2 packets with these flow labels take, all at once. It sends UDP
/// with their ports and a rising TTL, which needs no privilege.
std::vector<Hops> trace(std::span<const TraceOrder> orders, uint8_t tos, const Stop& stop);

}  // namespace rdmascope::fabric
