#pragma once

#include "rounds/round_plan.h"

namespace rdmascope {

/// A screen has no more, however many endpoints there are.
constexpr uint32_t kMostScreenRounds = 24;

/// Runs the pattern. Then it follows the judge's leads until there is none, and makes the
/// experiments that tell the causes of its culprits apart. Where nothing looks bad, it runs nothing
/// again.
void inquire(const Fieldwork& work);

}  // namespace rdmascope
