#pragma once

#include "hosts/membership.h"
#include "ports/rails.h"
#include "result/result.h"

namespace rdmascope::judge {

/// The ports and hosts that are set up unlike the others of their rail, in a way that affects
/// traffic. Any other difference becomes a warning of `result`.
std::vector<result::Finding> find_drift(const Membership& membership, const Rails& rails,
                                        result::Result& result);

}  // namespace rdmascope::judge
