#pragma once

#include <rdma/rdma_cma.h>

#include "base/deadline.h"
#include "base/error.h"
#include "cm/step_recorder.h"

namespace rdmascope::cm {

/// What an unwelcome event means.
[[gnu::cold, gnu::noinline]] Fault fault_of(rdma_cm_event_type event, int status);
/// A step that got no answer within --timeout.
Fault silence_fault(Step step, Duration timeout, bool is_rdma);

}  // namespace rdmascope::cm
