#include "work.h"

#include "context.h"
#include "intercept.h"
#include "journal.h"
#include "work_state.h"

namespace rdmascope::test_device::work {
namespace {

int req_notify_cq(ibv_cq* cq, int solicited_only) {
  return intercept("ibv_req_notify_cq", [&] {
    return provider(cq->context).context.ops.req_notify_cq(cq, solicited_only);
  });
}

}  // namespace

State& state() {
  static State& all = *new State;
  return all;
}

void install(ibv_context_ops& ops) {
  ops.post_send = post_send;
  ops.post_recv = post_recv;
  ops.post_srq_recv = post_srq_recv;
  ops.poll_cq = poll_cq;
  ops.req_notify_cq = req_notify_cq;
}

void add_cq(ibv_cq& cq, int entries) {
  const std::lock_guard lock(state().mutex);
  state().cqs[&cq] = {.entries = entries};
}

void remove_cq(ibv_cq& cq) {
  const std::lock_guard lock(state().mutex);
  if (const uint32_t held = state().cqs[&cq].events - cq.comp_events_completed) {
    violation(EDEADLK, "ibv_destroy_cq before %u events were acknowledged", held);
    REAL(ibv_ack_cq_events)(&cq, held);
  }
  state().cqs.erase(&cq);
}

void count_event(ibv_cq& cq) {
  const std::lock_guard lock(state().mutex);
  ++state().cqs[&cq].events;
}

void add_srq(ibv_srq& srq, uint32_t slots) {
  const std::lock_guard lock(state().mutex);
  state().srqs[&srq] = {.slots = slots};
}

void remove_srq(ibv_srq& srq) {
  const std::lock_guard lock(state().mutex);
  state().srqs.erase(&srq);
}

void add_qp(ibv_qp& qp, const ibv_qp_cap& capacity, bool signal_all, uint64_t send_ops) {
  const std::lock_guard lock(state().mutex);
  QpState& added = state().qps[{qp.context, qp.qp_num}] = {};
  added.qp = &qp;
  added.capacity = capacity;
  added.signal_all = signal_all;
  added.send_ops = send_ops;
}

void stop_counting(QpState& qp) {
  if (qp.broken) return;
  qp.broken = true;
  state().cqs[qp.qp->send_cq].owed -= static_cast<int64_t>(qp.signalled.size());
  state().cqs[qp.qp->recv_cq].owed -= qp.receives_posted;
  qp.signalled.clear();
  qp.receives_posted = 0;
  qp.sends_freed = qp.sends_posted;
}

void note_modified(ibv_qp& qp, const ibv_qp_attr& attr, int mask) {
  const std::lock_guard lock(state().mutex);
  QpState& changed = state().of(qp);
  if (mask & IBV_QP_MAX_QP_RD_ATOMIC) changed.read_depth = attr.max_rd_atomic;
  if ((mask & IBV_QP_STATE) && attr.qp_state == IBV_QPS_RESET) {
    stop_counting(changed);
    changed.broken = changed.flushing = false;
  }
}

void remove_qp(ibv_qp& qp) {
  const std::lock_guard lock(state().mutex);
  QpState& removed = state().of(qp);
  stop_counting(removed);
  for (const Forgery& forgery : removed.forgeries) REAL(ibv_dereg_mr)(forgery.region);
  state().qps.erase({qp.context, qp.qp_num});
}

ibv_qp_cap capacity(ibv_qp& qp) {
  const std::lock_guard lock(state().mutex);
  return state().of(qp).capacity;
}

uint64_t send_ops(ibv_qp& qp) {
  const std::lock_guard lock(state().mutex);
  return state().of(qp).send_ops;
}

}  // namespace rdmascope::test_device::work
