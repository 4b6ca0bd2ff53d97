#pragma once

#include "hosts/membership.h"
#include "ports/rails.h"

namespace rdmascope::judge {

/// The ports of a mesh that carry no flow and should: those that are down, lack an address, reach
/// no other, or are gone. `unpaired` are the endpoints that nothing else explains. One that may be
/// unused gets at most a warning of `result`.
std::vector<result::Finding> find_idle_ports(const Membership& membership,
                                             const std::vector<uint32_t>& unpaired,
                                             result::Result& result);

}  // namespace rdmascope::judge
