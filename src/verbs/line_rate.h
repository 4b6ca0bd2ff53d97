#pragma once

#include "verbs/port.h"

namespace rdmascope::verbs {

/// What each source says of a link, in bits a second; 0 where it says nothing.
struct RateReadings {
  /// ibv_query_port_speed, which alone knows what a bond or a virtual function has left.
  double effective = 0;
  double of_interface = 0;
  /// The lanes times their speed.
  double of_lanes = 0;
  /// Most Ethernet drivers make the lanes up from the interface's speed, and wrongly.
  bool has_true_lanes = false;
};

/// The reading that can be trusted on such a port; 0 if there is none.
double line_rate_from(Fabric fabric, const RateReadings& readings);

/// From ibv_port_attr's active_width and its active_speed, or active_speed_ex.
double rate_of_lanes(uint8_t width, uint32_t speed);
double rate_of_interface(const std::string& interface);
/// 0 with an rdma-core before 62, or a driver that does not tell.
double effective_rate(ibv_context& context, uint8_t port);

}  // namespace rdmascope::verbs
