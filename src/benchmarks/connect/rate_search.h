#pragma once

#include <functional>

#include "benchmarks/connect/limit.h"
#include "result/result.h"

namespace rdmascope::benchmarks::connect {

/// Runs a sustained load at `rate`, which gives up once it is `longest_delay` behind.
using Trial = std::function<void(uint64_t rate, Duration longest_delay, result::Result& into)>;

/// Doubles the rate until `limit` breaks or a connection fails, then halves the gap down to 5%.
/// `result` gets every trial as details.curve, and the steps of the best one that held.
void search_rate(const Limit& limit, Duration trial_length, result::Result& result,
                 const Trial& trial);

}  // namespace rdmascope::benchmarks::connect
