#pragma once

#include <functional>

#include "benchmarks/startup/resources.h"
#include "benchmarks/startup/trial_setup.h"

namespace rdmascope::benchmarks::startup {

struct QpNumber {
  uint32_t qp_number = 0;
  /// Of the server's: how long it took to come over the control channel.
  uint64_t elapsed_ns = 0;
  MESSAGE("qp", qp_number, elapsed_ns)
};
using Exchange = std::function<QpNumber(uint32_t own_qp_number)>;

/// The client's way from nothing to a delivered message, once, and back to nothing off the clock.
Readings run_trial(const TrialSetup& setup, TrialNumber number, const Exchange& exchange,
                   const Stop& stop);

// A forked child inherits loaded providers and open devices, so a fresh process is this program
// executed anew. Only a client starts one.

/// As run_trial, in a process of its own.
Readings run_trial_afresh(const TrialFacts& facts, TrialNumber number, const Exchange& exchange,
                          const Stop& stop);
/// Whether this process was started by run_trial_afresh, and if so, its main().
bool is_fresh_process(int argc, char** argv);
int run_fresh_process();

}  // namespace rdmascope::benchmarks::startup
