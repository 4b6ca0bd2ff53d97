#pragma once

#include <rdma/rdma_cma.h>

namespace rdmascope::test_device {

/// Notes that the events of `id` arrive on `channel` from now on.
void add_id(rdma_cm_id* id, rdma_event_channel* channel);
void remove_id(rdma_cm_id* id);

/// False, with a violation, if this thread holds an event of `id`: `call` would block for ever.
bool events_are_acknowledged(const char* call, const rdma_cm_id* id);

}  // namespace rdmascope::test_device
