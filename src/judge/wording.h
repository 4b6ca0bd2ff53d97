#pragma once

#include "hosts/membership.h"
#include "judge/judgement.h"

namespace rdmascope::judge {

/// A culprit of a mesh's flows, with its evidence, its cause and the flow that shows it again.
result::Finding describe(const Culprit& culprit, const Membership& membership, const Rails& rails,
                         const Evidence& evidence);

}  // namespace rdmascope::judge
