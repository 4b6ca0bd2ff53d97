#pragma once

#include "rounds/runner.h"

namespace rdmascope {

/// Gives each culprit of `result` the command line that shows its fault again: one flow with a
/// bound, or else the run itself without its files.
void add_checks(const Run& run, const Invocation& invocation, result::Result& result);

}  // namespace rdmascope
