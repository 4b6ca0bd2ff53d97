// Creating, changing and destroying CQs, SRQs and QPs.

#include "queues.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "context.h"
#include "efa.h"
#include "extended.h"
#include "instant.h"
#include "journal.h"
#include "ledger.h"
#include "stand_ins.h"
#include "work.h"

namespace rdmascope::test_device {
namespace {

std::mutex extended_qps_mutex;

std::set<const ibv_qp*>& extended_qps() {
  static auto& qps = *new std::set<const ibv_qp*>;
  return qps;
}

void note_whether_extended(const ibv_qp* qp, bool is_extended) {
  const std::lock_guard lock(extended_qps_mutex);
  extended_qps().erase(qp);
  if (is_extended) extended_qps().insert(qp);
}

ibv_cq* adopt_cq(ibv_cq* cq, int entries, bool is_extended) {
  if (cq == nullptr) return nullptr;
  ledger::add(cq, {"cq", {cq->context, cq->channel}, cq->handle});
  auto* extended_cq = is_extended ? reinterpret_cast<ibv_cq_ex*>(cq) : nullptr;
  if (instant::is_on(*cq->context)) {
    instant::add_cq(*cq, extended_cq);
  } else {
    work::add_cq(*cq, entries);
    if (extended_cq) extended::install(*extended_cq);
  }
  return cq;
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attr) {
  return intercept("ibv_create_cq", [&]() -> ibv_cq_ex* {
    if (settings().no_extended_cq) {
      errno = EOPNOTSUPP;
      return nullptr;
    }
    ibv_cq_ex* cq = provider(context).create_cq_ex(context, attr);
    adopt_cq(ibv_cq_ex_to_cq(cq), static_cast<int>(attr->cqe), true);
    return cq;
  });
}

/// `send_ops` is set for a QP that is driven through ibv_wr_*.
template <class Attributes, class Create>
ibv_qp* create_qp(Attributes& attr, std::optional<uint64_t> send_ops, Create create) {
  const ibv_qp_cap asked = attr.cap;
  const bool raw = settings().stand_ins && attr.qp_type == IBV_QPT_RAW_PACKET;
  int refusal = 0;
  if (send_ops && settings().no_wr_api) refusal = EOPNOTSUPP;
  if (settings().strict && !settings().hns && asked.max_inline_data > settings().max_inline)
    refusal = EINVAL;
  if (settings().efa && attr.qp_type != IBV_QPT_UD && !efa::is_making_srd()) refusal = EOPNOTSUPP;
  if (raw && !may_use_raw_packets()) refusal = EPERM;
  if (refusal != 0) {
    errno = refusal;
    return nullptr;
  }
  if (settings().bnxt_re && attr.qp_type == IBV_QPT_UC) return nullptr;  // It sets no errno.
  if (raw) attr.qp_type = IBV_QPT_UD;
  ibv_qp* qp = create();
  if (raw) attr.qp_type = IBV_QPT_RAW_PACKET;
  if (qp == nullptr) return nullptr;
  qp->qp_type = attr.qp_type;
  if (settings().strict) attr.cap = asked;
  if (settings().hns)
    attr.cap.max_inline_data = std::min(asked.max_inline_data, settings().max_inline);
  ledger::add(qp, {"qp", {qp->context, qp->pd, qp->send_cq, qp->recv_cq, qp->srq}, qp->handle});
  note_whether_extended(qp, send_ops.has_value());
  auto* extended_qp = send_ops ? reinterpret_cast<ibv_qp_ex*>(qp) : nullptr;
  if (instant::is_on(*qp->context)) {
    instant::add_qp(*qp, extended_qp, attr.sq_sig_all != 0);
  } else {
    work::add_qp(*qp, attr.cap, attr.sq_sig_all != 0, send_ops.value_or(0));
    if (extended_qp) extended::install(*extended_qp);
  }
  return qp;
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr) {
  return intercept("ibv_create_qp", [&] {
    std::optional<uint64_t> send_ops;
    if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) send_ops = attr->send_ops_flags;
    return create_qp(*attr, send_ops,
                     [&] { return provider(context).create_qp_ex(context, attr); });
  });
}

void record_path(const ibv_qp_attr& attr, int mask) {
  if (mask & IBV_QP_MAX_QP_RD_ATOMIC) record("attribute", "reads %u", attr.max_rd_atomic);
  if (!(mask & IBV_QP_AV) || !attr.ah_attr.is_global) return;
  record("attribute", "class %u", attr.ah_attr.grh.traffic_class);
  record("attribute", "flow label %u", attr.ah_attr.grh.flow_label);
}

int check_read_depths(const ibv_qp_attr& attr, int mask) {
  const int shared = std::min(settings().client_read_depth, settings().server_read_depth);
  if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && attr.max_rd_atomic > shared) {
    return violation(EINVAL, "READ depth %d, but the two ends allow %d", attr.max_rd_atomic,
                     shared);
  }
  if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) && attr.max_dest_rd_atomic > settings().own_read_depth()) {
    return violation(EINVAL, "READ depth %d as the responder, but the device allows %d",
                     attr.max_dest_rd_atomic, settings().own_read_depth());
  }
  return 0;
}

}  // namespace

int modify_underneath(ibv_qp& qp, ibv_qp_attr& attr, int mask) {
  std::unique_lock lock(extended_qps_mutex);
  auto* extended = extended_qps().contains(&qp) ? reinterpret_cast<ibv_qp_ex*>(&qp) : nullptr;
  lock.unlock();
  const auto complete = extended ? extended->wr_complete : nullptr;
  const int error = REAL(ibv_modify_qp)(&qp, &attr, mask);
  if (extended) extended->wr_complete = complete;
  return error;
}

void intercept_queue_creation(verbs_context& entry_points) {
  if (entry_points.create_cq_ex) entry_points.create_cq_ex = create_cq_ex;
  if (entry_points.create_qp_ex) entry_points.create_qp_ex = create_qp_ex;
}

INTERPOSE ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* user_data,
                                ibv_comp_channel* channel, int vector) {
  return intercept(__func__, [&] {
    ibv_cq* cq = REAL(ibv_create_cq)(context, entries, user_data, channel, vector);
    return adopt_cq(cq, entries, false);
  });
}

INTERPOSE int ibv_destroy_cq(ibv_cq* cq) {
  return intercept(__func__, [&] {
    return ledger::destroy(cq, "cq", [&] {
      instant::is_on(*cq->context) ? instant::remove_cq(*cq) : work::remove_cq(*cq);
      return REAL(ibv_destroy_cq)(cq);
    });
  });
}

INTERPOSE int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** user_data) {
  return intercept_posix(__func__, [&] {
    const int result = REAL(ibv_get_cq_event)(channel, cq, user_data);
    if (result == 0) work::count_event(**cq);
    return result;
  });
}

INTERPOSE ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* attr) {
  return intercept(__func__, [&]() -> ibv_srq* {
    const ibv_srq_attr asked = attr->attr;
    ibv_srq* srq = REAL(ibv_create_srq)(pd, attr);
    if (srq == nullptr) return nullptr;
    if (settings().strict) attr->attr = asked;
    ledger::add(srq, {"srq", {pd->context, pd}, srq->handle});
    instant::is_on(*srq->context) ? instant::add_srq(*srq) : work::add_srq(*srq, attr->attr.max_wr);
    return srq;
  });
}

INTERPOSE int ibv_destroy_srq(ibv_srq* srq) {
  return intercept(__func__, [&] {
    return ledger::destroy(srq, "srq", [&] {
      instant::is_on(*srq->context) ? instant::remove_srq(*srq) : work::remove_srq(*srq);
      return REAL(ibv_destroy_srq)(srq);
    });
  });
}

INTERPOSE ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) {
  return intercept(__func__, [&] {
    return create_qp(*attr, std::nullopt, [&] { return REAL(ibv_create_qp)(pd, attr); });
  });
}

INTERPOSE int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) {
  return intercept(__func__, [&] {
    if (efa::is_srd(*qp)) return efa::modify_srd(*qp, *attr, mask);
    if (settings().stand_ins && qp->qp_type == IBV_QPT_RAW_PACKET) {
      return modify_raw_qp(*qp, *attr, mask);
    }
    if (const int error = settings().strict ? check_read_depths(*attr, mask) : 0) return error;
    if (settings().trace) record_path(*attr, mask);
    const int error = modify_underneath(*qp, *attr, mask);
    if (error == 0 && !instant::is_on(*qp->context)) work::note_modified(*qp, *attr, mask);
    if (settings().trace && (mask & IBV_QP_AV)) record("path", "sl %d", attr->ah_attr.sl);
    return error;
  });
}

INTERPOSE int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init_attr) {
  return intercept(__func__, [&] {
    const int error = REAL(ibv_query_qp)(qp, attr, mask, init_attr);
    if (error == 0 && !instant::is_on(*qp->context))
      attr->cap = init_attr->cap = work::capacity(*qp);
    if (settings().irdma) attr->rq_psn = 0;  // It has only a copy, which never moves.
    return error;
  });
}

INTERPOSE int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode opcode, uint32_t flags) {
  return settings().data_in_order ? 1 : REAL(ibv_query_qp_data_in_order)(qp, opcode, flags);
}

INTERPOSE int ibv_destroy_qp(ibv_qp* qp) {
  return intercept(__func__, [&] {
    return ledger::destroy(qp, "qp", [&] {
      if (!instant::is_on(*qp->context)) work::remove_qp(*qp);
      efa::forget(*qp);
      return REAL(ibv_destroy_qp)(qp);
    });
  });
}

}  // namespace rdmascope::test_device
