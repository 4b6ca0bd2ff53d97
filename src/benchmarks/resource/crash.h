#pragma once

#include "benchmarks/resource/options.h"
#include "run/session.h"

namespace rdmascope::benchmarks::resource {

/// --destroy crash. In each iteration a child creates the objects and is killed. The step
/// `cleanup` runs from the signal until the kernel has ended the child; `empty_cleanup` is the same
/// for a child that holds only what the objects rest on. Throws if an object outlives the child.
void measure_crashes(const Options& options, Session& session);

}  // namespace rdmascope::benchmarks::resource
