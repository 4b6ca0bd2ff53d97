#pragma once

#include "run/run.h"

namespace rdmascope {

/// TCP tries ever more rarely, so only a new connection finds a path as soon as it is back.
constexpr Duration kRedialTime = 500ms;

/// One connection's worth of a point. After a failure it must reach its servers anew.
using Attempt = std::function<Outcome(const Json& point, RunContext context, bool follows_failure)>;

/// Measures a point as its --interval and --keep-going ask: under a Monitor, and through as many
/// attempts as its --duration has time for.
Outcome measure_long_run(const Benchmark& benchmark, const Json& point, RunContext context,
                         const Attempt& attempt);

/// Adds a later attempt's figures. It keeps only those that still hold for both together.
void add_attempt(result::Result& total, const result::Result& later,
                 const result::Declaration& declared);

}  // namespace rdmascope
