#pragma once

#include <vector>

#include "mesh/culprits.h"
#include "mesh/membership.h"
#include "result/result.h"

namespace rdmascope::mesh {

/// Lists the absent members and the culprits in the details. The first few also become errors, or
/// if merely slow, warnings. The result's parameters say which way the data moved.
void record_findings(const Membership& membership, const std::vector<Culprit>& culprits,
                     result::Result& result);

}  // namespace rdmascope::mesh
