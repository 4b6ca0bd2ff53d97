#include "requester.h"

#include "completions.h"
#include "doorbells.h"
#include "fabric.h"
#include "responder.h"

namespace rdmascope::adapter {
namespace {

/// A QP's turn ends after this long, so that no other waits long.
constexpr uint64_t kTurnNs = 100'000;

/// Fails an RC request that has been tried for longer than this.
void retry_for(Qp& qp, uint64_t limit_ns, uint8_t syndrome) {
  if (qp.sends.retries_since == 0) qp.sends.retries_since = now_ns();
  if (now_ns() - qp.sends.retries_since > limit_ns) throw WorkError{syndrome};
}

void count_packets(Qp& qp, Qp& peer, const Request& request) {
  if (qp.type == IBV_QPT_UD) return;
  const uint64_t mtu = uint64_t{128} << qp.attributes.path_mtu;
  const uint64_t packets = std::max<uint64_t>(1, (request.length + mtu - 1) / mtu);
  peer.attributes.rq_psn = qp.attributes.sq_psn = (qp.attributes.sq_psn + packets) & 0xffffff;
}

/// Gives the response, or nothing while RC must try again. UC and UD lose what does not get there.
std::optional<Extents> deliver(Qp& qp, const Request& request) {
  const bool is_reliable = qp.type == IBV_QPT_RC;
  Qp* peer = responder_of(qp, request);
  std::optional<Extents> response;
  try {
    if (peer != nullptr) response = respond(*peer, qp, request);
  } catch (const WorkError&) {
    if (is_reliable) throw;
  } catch (const Refusal&) {
    peer = nullptr;  // Its process is ending.
  }
  if (response) count_packets(qp, *peer, request);
  if (response || !is_reliable) return response.value_or(Extents());
  const ib_uverbs_query_qp_resp& own = qp.attributes;
  if (peer == nullptr) {
    retry_for(qp, own.timeout == 0 ? UINT64_MAX : (own.retry_cnt + 1) * (4096ULL << own.timeout),
              MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
  } else if (own.rnr_retry < 7) {
    retry_for(qp, own.rnr_retry * 1'000'000ULL, MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR);
  } else {
    qp.sends.retries_since = 0;
  }
  return {};
}

/// False while the request must wait.
bool execute(Qp& qp, Request& request) {
  if (qp.attributes.qp_state == IBV_QPS_ERR) throw WorkError{MLX5_CQE_SYNDROME_WR_FLUSH_ERR};
  if (qp.attributes.qp_state != IBV_QPS_RTS) {
    record("violation", "a send before RTS on %s", qp.port().name.c_str());
    throw WorkError{MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR};
  }
  request.decode(qp);
  SendQueue& queue = qp.sends;
  if (queue.arrives_at == 0)
    queue.arrives_at = schedule(qp, request, queue.doorbells.front().rung_at);
  if (queue.arrives_at > now_ns()) return false;
  const std::optional<Extents> response = deliver(qp, request);
  if (!response) return false;
  const bool is_signalled = request.control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
  mlx5_cqe64 cqe = completion_of(qp, MLX5_CQE_REQ, queue.consumed, request.opcode());
  cqe.byte_cnt = htobe32(static_cast<uint32_t>(request.length));
  if (request.has_response() &&
      !(qp.scatters_responses && is_signalled && scatter_to_cqe(*response, cqe)) &&
      !copy(*response, request.data)) {
    return false;  // One of the two processes is ending.
  }
  if (is_signalled) push(*qp.send_cq, cqe, false);
  return true;
}

bool run_first_request(Qp& qp) {
  SendQueue& queue = qp.sends;
  if (queue.arrives_at > now_ns() && qp.attributes.qp_state != IBV_QPS_ERR) return false;
  Request request(qp);
  try {
    if (!execute(qp, request)) return false;
  } catch (const WorkError& error) {
    push(*qp.send_cq,
         completion_of(qp, MLX5_CQE_REQ_ERR, queue.consumed, request.opcode(), error.syndrome),
         true);
    qp.enter_error_state();
  }
  const uint16_t left = queue.doorbells.front().end - queue.consumed;
  queue.consumed += std::min(request.blocks(), left);
  if (queue.consumed == queue.doorbells.front().end) queue.doorbells.pop_front();
  queue.arrives_at = queue.retries_since = 0;
  return true;
}

void take_turn(Qp& qp, Pass& pass) {
  const uint64_t end = now_ns() + kTurnNs;
  while (!qp.sends.doorbells.empty() && run_first_request(qp)) {
    pass.has_worked = true;
    if (now_ns() > end) break;
  }
  if (qp.sends.arrives_at != 0 && qp.sends.arrives_at > end - kTurnNs)
    pass.next_arrival = std::min(pass.next_arrival, qp.sends.arrives_at);
  if (qp.attributes.qp_state == IBV_QPS_ERR) flush_receives(qp);
}

}  // namespace

Pass run_adapters() {
  Pass pass;
  for (Uar* uar : kernel().uars) pass.has_worked |= answer_doorbells(*uar);
  for (Qp* qp : kernel().busy_qps) {
    try {
      take_turn(*qp, pass);
    } catch (const Refusal&) {
      qp->sends.doorbells.clear();  // Its process is gone, and its socket is about to say so.
    }
  }
  std::erase_if(kernel().busy_qps, [](const Qp* qp) {
    return qp->sends.doorbells.empty() && qp->attributes.qp_state != IBV_QPS_ERR;
  });
  return pass;
}

}  // namespace rdmascope::adapter
