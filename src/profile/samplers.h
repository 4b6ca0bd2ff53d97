#pragma once

#include <memory>

#include "profile/recording.h"

namespace rdmascope::profile {

/// Through perf_event_open, with the kernel's stacks. Throws if the kernel refuses.
std::unique_ptr<Sampler> start_perf_sampler();
/// Through SIGPROF, which needs no privilege and sees only the function in user space.
std::unique_ptr<Sampler> start_signal_sampler();

}  // namespace rdmascope::profile
