// Completions on their way from the provider.

#include <cstring>

#include "context.h"
#include "gpu.h"
#include "intercept.h"
#include "queues.h"
#include "work_state.h"

namespace rdmascope::test_device::work {
namespace {

/// Spoils the fields that a failed completion leaves undefined.
void scramble(ibv_wc& completion) {
  const ibv_wc valid = completion;
  std::memset(&completion, 0xa5, sizeof completion);
  completion.wr_id = valid.wr_id;
  completion.status = valid.status;
  completion.qp_num = valid.qp_num;
  completion.vendor_err = valid.vendor_err;
  completion.opcode = (valid.opcode & IBV_WC_RECV) ? IBV_WC_SEND : IBV_WC_RECV;
}

void free_slots(QpState& qp, bool is_receive) {
  if (is_receive && qp.qp->srq != nullptr) {
    --state().srqs[qp.qp->srq].posted;
  } else if (is_receive && qp.receives_posted > 0) {
    --qp.receives_posted;
    --state().cqs[qp.qp->recv_cq].owed;
  } else if (!is_receive && !qp.signalled.empty()) {
    qp.sends_freed = qp.signalled.front();
    qp.signalled.pop_front();
    --state().cqs[qp.qp->send_cq].owed;
    for (; !qp.flips.empty() && qp.flips.front().request <= qp.sends_freed; qp.flips.pop_front()) {
      *qp.flips.front().byte ^= 0xff;
    }
  }
}

/// As on hardware, the QP goes to the error state and all its later work is flushed.
void fail_completion(QpState& qp, ibv_wc& completion, ibv_wc_status status) {
  completion.status = status;
  qp.flushing = true;
  ibv_qp_attr attr{};
  attr.qp_state = IBV_QPS_ERR;
  modify_underneath(*qp.qp, attr, IBV_QP_STATE);
  if (status == IBV_WC_FATAL_ERR) plant_async_event(*qp.qp->context);
}

/// Returns false if the program is not to see the completion.
bool deliver(const ibv_cq& cq, ibv_wc& completion) {
  static Site& sends = Site::named("send_completion");
  static Site& receives = Site::named("recv_completion");
  const auto found = state().qps.find({cq.context, completion.qp_num});
  if (found == state().qps.end()) return true;
  QpState& qp = found->second;
  if (completion.status == IBV_WC_SUCCESS && qp.flushing) completion.status = IBV_WC_WR_FLUSH_ERR;
  if (completion.status == IBV_WC_SUCCESS) {
    const bool is_receive = (completion.opcode & IBV_WC_RECV) != 0;
    const Fault* fault = (is_receive ? receives : sends).pass();
    if (asks_for(fault, Action::swallow)) return false;
    free_slots(qp, is_receive);
    if (!asks_for(fault, Action::status)) return true;
    fail_completion(qp, completion, static_cast<ibv_wc_status>(fault->value));
  }
  stop_counting(qp);
  if (settings().strict) scramble(completion);
  return true;
}

}  // namespace

int poll_cq(ibv_cq* cq, int most, ibv_wc* completions) {
  static Site& site = Site::named("ibv_poll_cq");
  const Call call(site);
  if (call.fails()) return -1;
  const int polled = provider(cq->context).context.ops.poll_cq(cq, most, completions);
  if (polled <= 0) return polled;
  gpu::has_unflushed_writes() = true;
  const std::lock_guard lock(state().mutex);
  int delivered = 0;
  for (int i = 0; i < polled; ++i) {
    if (deliver(*cq, completions[i])) completions[delivered++] = completions[i];
  }
  return delivered;
}

}  // namespace rdmascope::test_device::work
