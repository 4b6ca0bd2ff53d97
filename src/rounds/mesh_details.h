#pragma once

#include "hosts/membership.h"
#include "rounds/tally.h"

namespace rdmascope {

/// Adds the endpoints, their rails and leaves, and every run of a flow to a mesh's result.
void describe_mesh(const Membership& membership, const Rails& rails, const Tally& tally,
                   const result::Declaration& declared, result::Result& total);

}  // namespace rdmascope
