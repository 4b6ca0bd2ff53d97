#pragma once

#include "mesh/layout.h"
#include "mesh/membership.h"
#include "mesh/rails.h"

namespace rdmascope::mesh {

/// The subnet or else the device that most of its ports have; failing that, its first endpoint.
std::string name_of_rail(const Membership& membership, const std::vector<uint32_t>& rail);
/// The one that most of its ports have; the faster one in a tie.
double line_rate_of_rail(const Membership& membership, const std::vector<uint32_t>& rail);
Layout layout_of(const Membership& membership, const Rails& rails);

}  // namespace rdmascope::mesh
