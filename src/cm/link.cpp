#include "cm/link.h"

namespace rdmascope::cm {

const IdleQps::Shared* IdleQps::shared_on(const ibv_context* device) const {
  for (const Shared& shared : shared_) {
    if (shared.pd->context == device) return &shared;
  }
  return nullptr;
}

void IdleQps::prepare(ibv_context& device) {
  if (shared_on(&device) != nullptr) return;
  // Nothing is ever posted, so nothing can complete.
  Shared shared{verbs::allocate_pd(device)};
  shared.cq = verbs::create_cq(device, 1);
  shared_.push_back(std::move(shared));
}

ibv_qp* IdleQps::create(size_t /*slot*/, rdma_cm_id& id) {
  const Shared& shared = *shared_on(id.verbs);
  ibv_qp_init_attr attributes{.send_cq = shared.cq.get(),
                              .recv_cq = shared.cq.get(),
                              .cap = {.max_send_wr = queue_depth_,
                                      .max_recv_wr = queue_depth_,
                                      .max_send_sge = 1,
                                      .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC};
  return ibv_create_qp(shared.pd.get(), &attributes);
}

}  // namespace rdmascope::cm
