#pragma once

#include <span>
#include <string>
#include <vector>

#include "verbs/port.h"

namespace rdmascope::mesh {

/// What the root knows of an endpoint before any probe.
struct RailPort {
  uint32_t host = 0;
  verbs::Fabric fabric = verbs::Fabric::roce;
  std::string subnet;
  std::string device;
};

/// Endpoints that look as if they belonged together. Only probes can tell.
struct ExpectedRail {
  /// How much it says if they do not reach each other.
  enum class Evidence {
    none,   // they are only at the same place among their hosts' ports
    name,   // their devices have one name
    subnet  // they are their hosts' only ports in one subnet
  };

  /// One for each port, however many ranks share it.
  std::vector<uint32_t> endpoints;
  Evidence evidence = Evidence::none;
  /// If their subnet is on several hosts, its first endpoint.
  std::optional<uint32_t> first_of_subnet;
};

/// `distinct` are the endpoints to look at: one for each port.
std::vector<ExpectedRail> expect_rails(std::span<const RailPort> ports,
                                       std::span<const uint32_t> distinct);

}  // namespace rdmascope::mesh
