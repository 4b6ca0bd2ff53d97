#include "cm/link.h"

namespace rdmascope::cm {

const IdleQps::DeviceObjects* IdleQps::objects_on(const ibv_context* device) const {
  for (const DeviceObjects& objects : objects_) {
    if (objects.pd->context == device) return &objects;
  }
  return nullptr;
}

void IdleQps::prepare(ibv_context& device) {
  if (objects_on(&device) != nullptr) return;
  // Nothing is ever posted, so nothing can complete.
  DeviceObjects objects{verbs::allocate_pd(device)};
  objects.cq = verbs::create_cq(device, 1);
  objects_.push_back(std::move(objects));
}

ibv_qp* IdleQps::create(size_t /*slot*/, rdma_cm_id& id) {
  const DeviceObjects& objects = *objects_on(id.verbs);
  ibv_qp_init_attr attributes{.send_cq = objects.cq.get(),
                              .recv_cq = objects.cq.get(),
                              .cap = {.max_send_wr = queue_depth_,
                                      .max_recv_wr = queue_depth_,
                                      .max_send_sge = 1,
                                      .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC};
  return ibv_create_qp(objects.pd.get(), &attributes);
}

}  // namespace rdmascope::cm
