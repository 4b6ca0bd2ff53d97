#pragma once

#include <infiniband/verbs.h>

namespace rdmascope::test_device {

/// Takes over the extended forms of CQ and QP creation. The plain forms are interposed.
void intercept_queue_creation(verbs_context& entry_points);

/// The provider's ibv_modify_qp. It keeps the device's wr_complete, where libmlx5 would put its own
/// back.
int modify_underneath(ibv_qp& qp, ibv_qp_attr& attr, int mask);

}  // namespace rdmascope::test_device
