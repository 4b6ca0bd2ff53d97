// Creating and destroying CQs, SRQs and QPs.

#include <rdma/mlx5-abi.h>
#include <unistd.h>

#include <bit>

#include "command.h"
#include "doorbells.h"

namespace rdmascope::adapter {
namespace {

/// A CQ names its UAR by only 16 bits.
std::shared_ptr<Uar> uar_of_cq(const Command& command, uint16_t page) {
  for (const Uar* uar : kernel().uars) {
    if (uar->context == &command.context() && static_cast<uint16_t>(uar->id) == page)
      return command.object<Uar>(uar->id);
  }
  throw Refusal{EINVAL};
}

}  // namespace

void create_cq(Command& command) {
  const auto asked = command.in<mlx5_ib_create_cq>(UVERBS_ATTR_UHW_IN);
  const uint32_t entries = command.in(UVERBS_ATTR_CREATE_CQ_CQE);
  require(entries <= kMostCqes, EINVAL);
  require(command.in(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR) < sysconf(_SC_NPROCESSORS_ONLN), EINVAL);
  const auto cq = std::make_shared<Cq>();
  cq->entries = std::bit_ceil(entries + 1);
  cq->ring = asked.buf_addr;
  cq->doorbell_record = asked.db_addr;
  cq->stride = asked.cqe_size;
  cq->user_handle = command.in<uint64_t>(UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
  cq->channel = command.pipe(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL);
  cq->async_pipe = command.pipe(UVERBS_ATTR_CREATE_CQ_EVENT_FD);
  cq->uar = uar_of_cq(command, asked.uar_page_index);
  command.space().put(cq->doorbell_record + 4, kNeverArmed);
  if (cq->channel) cq->uar->cqs.insert(cq.get());
  command.out_handle(UVERBS_ATTR_CREATE_CQ_HANDLE, command.add(cq));
  command.out(UVERBS_ATTR_CREATE_CQ_RESP_CQE, cq->entries - 1);
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_create_cq_resp{cq->id});
}

void destroy_cq(Command& command) {
  const auto cq = command.destroy<Cq>(command.in(UVERBS_ATTR_DESTROY_CQ_HANDLE));
  if (cq->events > 0)
    cq->events -= cq->channel->withdraw(cq->user_handle, sizeof(ib_uverbs_comp_event_desc));
  command.out(UVERBS_ATTR_DESTROY_CQ_RESP,
              ib_uverbs_destroy_cq_resp{cq->events, cq->withdraw_async_events()});
}

void create_srq(Command& command) {
  const auto asked = command.in<mlx5_ib_create_srq>(UVERBS_ATTR_UHW_IN);
  const uint32_t slots = command.in(UVERBS_ATTR_CREATE_SRQ_MAX_WR);
  const uint32_t ranges = command.in(UVERBS_ATTR_CREATE_SRQ_MAX_SGE);
  require(command.in(UVERBS_ATTR_CREATE_SRQ_TYPE) == IB_UVERBS_SRQT_BASIC, EOPNOTSUPP);
  require(slots < kMostWorkRequests, EINVAL);
  const auto srq = std::make_shared<Srq>();
  srq->pd = command.object<Pd>(command.in(UVERBS_ATTR_CREATE_SRQ_PD_HANDLE));
  srq->queue = {asked.buf_addr, asked.db_addr, std::bit_ceil(slots + 1),
                std::max(32U, std::bit_ceil(16 + 16 * ranges))};
  command.out_handle(UVERBS_ATTR_CREATE_SRQ_HANDLE, command.add(srq));
  command.out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, srq->queue.entries - 1);
  command.out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, ranges);
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_create_srq_resp{srq->id});
}

void create_qp(Command& command) {
  const auto asked = command.in<mlx5_ib_create_qp>(UVERBS_ATTR_UHW_IN);
  const auto qp = std::make_shared<Qp>();
  qp->type = command.in(UVERBS_ATTR_CREATE_QP_TYPE);
  require(qp->type == IBV_QPT_RC || qp->type == IBV_QPT_UC || qp->type == IBV_QPT_UD, EOPNOTSUPP);
  require(!(asked.flags & MLX5_QP_FLAG_SIGNATURE), EOPNOTSUPP);
  require(std::max(asked.sq_wqe_count, asked.rq_wqe_count) <= kMostWorkRequests, EINVAL);
  qp->pd = command.object<Pd>(command.in(UVERBS_ATTR_CREATE_QP_PD_HANDLE));
  qp->uar = command.object<Uar>(asked.bfreg_index);
  qp->send_cq = command.object<Cq>(command.in(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE));
  qp->receive_cq = command.object<Cq>(command.in(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE));
  if (command.has(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE))
    qp->srq = command.object<Srq>(command.in(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE));
  qp->async_pipe = command.pipe(UVERBS_ATTR_CREATE_QP_EVENT_FD);
  qp->user_handle = command.in<uint64_t>(UVERBS_ATTR_CREATE_QP_USER_HANDLE);
  qp->user_index = asked.uidx;
  // One buffer holds the receive queue and then the send queue, and one record both counters.
  qp->receives = {asked.buf_addr, asked.db_addr, asked.rq_wqe_count, 1U << asked.rq_wqe_shift};
  qp->sends = {asked.buf_addr + uint64_t{qp->receives.entries} * qp->receives.stride,
               asked.db_addr + 4, asked.sq_wqe_count};
  const bool signals_all = command.in(UVERBS_ATTR_CREATE_QP_FLAGS)&IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
  const bool scatters = asked.flags & MLX5_QP_FLAG_SCATTER_CQE;
  qp->attributes.sq_sig_all = signals_all;
  qp->scatters_receives = scatters && qp->type != IBV_QPT_UD;
  qp->scatters_responses =
      qp->scatters_receives && (signals_all || (asked.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE));
  if (qp->type != IBV_QPT_UD) record("scatter", "%s", scatters ? "on" : "off");
  qp->uar->qps.insert(qp.get());
  command.out_handle(UVERBS_ATTR_CREATE_QP_HANDLE, command.add(qp));
  command.out(UVERBS_ATTR_CREATE_QP_RESP_CAP,
              command.in<ib_uverbs_qp_cap>(UVERBS_ATTR_CREATE_QP_CAP));
  command.out(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, qp->id);
  command.out(
      UVERBS_ATTR_UHW_OUT,
      mlx5_ib_create_qp_resp{.ece_options = qp->type == IBV_QPT_UD ? 0 : command.port().ece});
}

void destroy_qp(Command& command) {
  const auto qp = command.destroy<Qp>(command.in(UVERBS_ATTR_DESTROY_QP_HANDLE));
  check_all_was_rung(*qp);
  command.out(UVERBS_ATTR_DESTROY_QP_RESP, qp->withdraw_async_events());
}

}  // namespace rdmascope::adapter
