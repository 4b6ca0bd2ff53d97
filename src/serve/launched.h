#pragma once

#include "base/stop.h"
#include "serve/server.h"

namespace rdmascope::serve {

/// The other end of run/launch.h.
struct LaunchOrders {
  control::Token token;
  uint16_t port = 0;
  Json local_parameters;
  Duration silence{};
};

/// From standard input. Throws if they are malformed, or do not come within `timeout`.
LaunchOrders read_launch_orders(Duration timeout, const Stop& stop);

/// Serves on the first free port of the range, until standard input ends or falls silent.
void serve_while_wanted(const LaunchOrders& orders, const Config& config, const Stop& stop);

}  // namespace rdmascope::serve
