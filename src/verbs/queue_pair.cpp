#include "verbs/queue_pair.h"

#include <infiniband/efadv.h>

#include "host/library.h"
#include "verbs/newer_calls.h"

namespace rdmascope::verbs {
namespace {

// Headers name it from rdma-core 46 on.
constexpr uint32_t kEfaWrites = 1U << 3;

template <typename Function>
Function* efa_function(const char* name) {
  if (auto* found = host::function_of<Function>("libefa.so.1", name)) return found;
  throw unsupported_error(std::string("SRD needs ") + name, "libefa.so.1 is missing, or too old",
                          "install ibverbs-providers (libibverbs on RHEL), or use --qp-type ud");
}

/// Null, with errno set, if it fails.
ibv_qp* try_create_srd_qp(ibv_context& context, ibv_qp_init_attr_ex& attributes) {
  static const auto kCreate = efa_function<decltype(efadv_create_qp_ex)>("efadv_create_qp_ex");
  efadv_qp_init_attr srd{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  return kCreate(&context, &attributes, &srd, sizeof srd);
}

// hns lowers the inline size without a word.
ibv_qp* if_as_asked(ibv_qp* qp, const auto& granted, const QpShape& shape) {
  if (qp == nullptr || granted.cap.max_inline_data >= shape.inline_bytes) return qp;
  ibv_destroy_qp(qp);
  errno = EINVAL;
  return nullptr;
}

}  // namespace

EfaAbilities query_efa(ibv_context& context) {
  efadv_device_attr attributes{};
  const auto query = efa_function<decltype(efadv_query_device)>("efadv_query_device");
  require(query(&context, &attributes, sizeof attributes), "read the EFA's abilities",
          "efadv_query_device");
  return {.reads = (attributes.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0,
          .writes = (attributes.device_caps & kEfaWrites) != 0,
          .largest_read_or_write = attributes.max_rdma_size};
}

ibv_qp* try_create_qp(ibv_pd& pd, const QpShape& shape) {
  ibv_qp_init_attr attributes{.send_cq = shape.cq,
                              .recv_cq = shape.cq,
                              .srq = shape.srq,
                              .cap = {.max_send_wr = shape.send_depth,
                                      .max_recv_wr = shape.srq != nullptr ? 0 : shape.receive_depth,
                                      .max_send_sge = shape.send_ranges,
                                      .max_recv_sge = shape.srq != nullptr ? 0U : 1U,
                                      .max_inline_data = shape.inline_bytes},
                              .qp_type = shape.type};
  errno = EINVAL;  // bnxt_re refuses without a reason.
  if (shape.operations == 0) return if_as_asked(ibv_create_qp(&pd, &attributes), attributes, shape);
  ibv_qp_init_attr_ex extended{.send_cq = shape.cq,
                               .recv_cq = shape.cq,
                               .srq = shape.srq,
                               .cap = attributes.cap,
                               .qp_type = shape.type,
                               .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                               .pd = &pd,
                               .send_ops_flags = shape.operations};
  return if_as_asked(shape.type == IBV_QPT_DRIVER ? try_create_srd_qp(*pd.context, extended)
                                                  : ibv_create_qp_ex(pd.context, &extended),
                     extended, shape);
}

Qp create_qp(ibv_pd& pd, const QpShape& shape) {
  return own<Qp>(try_create_qp(pd, shape), "create a queue pair", calls::kCreateQp);
}

uint32_t inline_limit(ibv_pd& pd, QpShape shape) {
  if (shape.inline_bytes == 0 || Qp(try_create_qp(pd, shape))) return shape.inline_bytes;
  uint32_t refused = std::exchange(shape.inline_bytes, 0);
  create_qp(pd, shape);
  uint32_t taken = 0;
  while (refused - taken > 1) {
    shape.inline_bytes = taken + (refused - taken) / 2;
    (Qp(try_create_qp(pd, shape)) ? taken : refused) = shape.inline_bytes;
  }
  return taken;
}

Srq create_srq(ibv_pd& pd, uint32_t depth) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = depth, .max_sge = 1}};
  return own<Srq>(ibv_create_srq(&pd, &attributes), "create a shared receive queue",
                  calls::kCreateSrq);
}

ThreadDomain::ThreadDomain(ibv_pd& pd, bool is_wanted) : plain_(pd) {
  ibv_td_init_attr own{};
  if (is_wanted) domain_.reset(ibv_alloc_td(pd.context, &own));
  ibv_parent_domain_init_attr both{.pd = &pd, .td = domain_.get()};
  if (domain_) parent_.reset(ibv_alloc_parent_domain(pd.context, &both));
}

Ece ece_of(ibv_qp& qp) {
  ibv_ece own{};
  if (qp.qp_type != IBV_QPT_RC || !newer::kQueryEce || newer::kQueryEce(&qp, &own) != 0) return {};
  return {own.vendor_id, own.options};
}

void adopt_ece(ibv_qp& qp, const Ece& peers) {
  const Ece own = ece_of(qp);
  if (own.options == 0) return;
  ibv_ece shared{.vendor_id = own.vendor,
                 .options = peers.vendor == own.vendor ? peers.options : 0};
  require(newer::kSetEce(&qp, &shared), "agree on ECE, which --ece off leaves out", "ibv_set_ece");
}

}  // namespace rdmascope::verbs
