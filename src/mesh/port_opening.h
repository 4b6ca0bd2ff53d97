#pragma once

#include "mesh/member_channels.h"

namespace rdmascope::mesh {

/// Has each member open the ports of its endpoints and begin to serve flows. A port that stays shut
/// is set aside. `point` says how packets are to be sent. Throws only when interrupted.
void open_ports(Membership& membership, MemberChannels& channels, const Json& point);

}  // namespace rdmascope::mesh
