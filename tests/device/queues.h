#pragma once

#include <infiniband/verbs.h>

namespace rdmascope::test_device {

/// Takes over the extended forms of CQ and QP creation. The plain forms are interposed.
void intercept_queue_creation(verbs_context& entry_points);

}  // namespace rdmascope::test_device
