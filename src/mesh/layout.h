#pragma once

#include <cstdint>
#include <vector>

#include "mesh/pattern.h"

namespace rdmascope::mesh {

/// Where each endpoint is, in numbers. None is above the number of endpoints.
struct Layout {
  /// All on one rail.
  explicit Layout(std::vector<uint32_t> hosts)
      : host_of(std::move(hosts)), rail_of(host_of.size()), speed_class_of(host_of.size()) {}

  size_t endpoints() const { return host_of.size(); }
  bool is_inside_a_host(Flow flow) const { return host_of[flow.from] == host_of[flow.to]; }
  /// Flows are held only against those of the same standard: those inside a host never touch the
  /// fabric, and a storage rail may be built slower than the others.
  uint32_t standard_of(Flow flow) const {
    return 2 * speed_class_of[flow.from] + (is_inside_a_host(flow) ? 1 : 0);
  }

  std::vector<uint32_t> host_of;
  std::vector<uint32_t> rail_of;
  /// Alike for the rails of one link layer and line rate.
  std::vector<uint32_t> speed_class_of;
};

}  // namespace rdmascope::mesh
