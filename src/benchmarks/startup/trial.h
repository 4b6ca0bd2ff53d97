#pragma once

#include <functional>

#include "benchmarks/startup/trial_setup.h"

namespace rdmascope::benchmarks::startup {

/// The server's answer to a QP's number, and how long that took on the control channel.
struct Answer {
  uint32_t qp_number = 0;
  uint64_t elapsed_ns = 0;
};

using Exchange = std::function<Answer(uint32_t own_qp_number)>;

/// The client's way from nothing to a delivered message, once, and back to nothing off the clock.
/// Gives a Stopwatch's readings.
Json run_trial(const TrialSetup& setup, TrialNumber number, const Exchange& exchange,
               const Stop& stop);

}  // namespace rdmascope::benchmarks::startup
