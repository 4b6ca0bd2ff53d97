#pragma once

#include <infiniband/verbs.h>

/// Turns ibv_wr_* into ibv_post_send, and ibv_start_poll into ibv_poll_cq, so that one set of
/// faults and checks serves both forms of each.
namespace rdmascope::test_device::extended {

void install(ibv_qp_ex& qp);
void install(ibv_cq_ex& cq);

}  // namespace rdmascope::test_device::extended
