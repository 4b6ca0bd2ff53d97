#pragma once

#include "benchmarks/startup/trial.h"

// A forked child inherits loaded providers and open devices, so a fresh process is this program
// executed anew. Only a client starts one.
namespace rdmascope::benchmarks::startup {

/// As run_trial, in a process of its own. `setup` is a TrialSetup's description.
Json run_trial_afresh(const Json& setup, TrialNumber number, const Exchange& exchange,
                      const Stop& stop);

/// Whether this process was started by run_trial_afresh, and if so, its main().
bool is_fresh_process(int argc, char** argv);
int run_fresh_process();

}  // namespace rdmascope::benchmarks::startup
