#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "mesh/speed_judge.h"

namespace rdmascope::mesh {

/// Runs these flows together, and gives the judge its looks at them.
using RunAgain = std::function<void(const std::vector<Flow>& flows)>;

/// Runs suspects and controls from the first `rounds` of the schedule in turn, until the judge has
/// no suspect left. Where nothing looks slow, it runs nothing.
void take_later_looks(const RailRounds& schedule, uint32_t rounds, const SpeedJudge& judge,
                      const RunAgain& run);

}  // namespace rdmascope::mesh
