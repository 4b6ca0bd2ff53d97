#pragma once

#include "verbs/handles.h"

namespace rdmascope::verbs {

/// A queue pair whose receives have one range each, and whose requests are signalled only where
/// they say so.
struct QpShape {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_cq* cq = nullptr;  // for sends and receives alike
  ibv_srq* srq = nullptr;
  uint32_t send_depth = 1;
  uint32_t receive_depth = 1;
  uint32_t inline_bytes = 0;
  uint32_t send_ranges = 1;
  /// The IBV_QP_EX_WITH_* flags of one that is driven through ibv_wr_*, as IBV_QPT_DRIVER must be,
  /// which stands for EFA's SRD.
  uint64_t operations = 0;
};

Qp create_qp(ibv_pd& pd, const QpShape& shape);
/// Null, with errno set, if it fails.
ibv_qp* try_create_qp(ibv_pd& pd, const QpShape& shape);

/// The most inline bytes, up to the shape's, with which such a QP can be made. No query gives the
/// limit, so it makes and destroys a few. Throws if none can be made at all.
uint32_t inline_limit(ibv_pd& pd, QpShape shape);

Srq create_srq(ibv_pd& pd, uint32_t depth);

}  // namespace rdmascope::verbs
