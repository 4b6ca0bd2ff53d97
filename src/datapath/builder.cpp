#include "datapath/builder.h"

#include "datapath/sender.h"

namespace rdmascope::datapath {
namespace {

// All that ibv_qp_to_qp_ex does for a QP that was made with operations.
ibv_qp_ex* builder_of(ibv_qp* qp) { return reinterpret_cast<ibv_qp_ex*>(qp); }

[[gnu::always_inline]] inline void begin_request(ibv_qp_ex* builder, const ibv_send_wr& request,
                                                 ibv_wr_opcode opcode) {
  builder->wr_id = request.wr_id;
  // With IBV_SEND_INLINE, which other providers ignore here and Soft-RoCE's needs.
  builder->wr_flags = request.send_flags;
  const auto& rdma = request.wr.rdma;
  const auto& atomic = request.wr.atomic;
  switch (opcode) {
    case IBV_WR_SEND: return ibv_wr_send(builder);
    case IBV_WR_SEND_WITH_IMM: return ibv_wr_send_imm(builder, request.imm_data);
    case IBV_WR_RDMA_WRITE: return ibv_wr_rdma_write(builder, rdma.rkey, rdma.remote_addr);
    case IBV_WR_RDMA_READ: return ibv_wr_rdma_read(builder, rdma.rkey, rdma.remote_addr);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return ibv_wr_atomic_fetch_add(builder, atomic.rkey, atomic.remote_addr, atomic.compare_add);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return ibv_wr_atomic_cmp_swp(builder, atomic.rkey, atomic.remote_addr, atomic.compare_add,
                                   atomic.swap);
    default: return ibv_wr_rdma_write_imm(builder, rdma.rkey, rdma.remote_addr, request.imm_data);
  }
}

template <ibv_wr_opcode kOpcode, bool kInline>
int post_alike(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  ibv_qp_ex* const builder = builder_of(qp);
  ibv_wr_start(builder);
  do {
    begin_request(builder, *request, kOpcode);
    const ibv_sge& range = *request->sg_list;
    if constexpr (kInline) {
      ibv_wr_set_inline_data(builder, reinterpret_cast<void*>(range.addr), range.length);
    } else {
      ibv_wr_set_sge(builder, range.lkey, range.addr, range.length);
    }
    request = request->next;
  } while (request != nullptr);
  return ibv_wr_complete(builder);
}

template <ibv_wr_opcode kOpcode>
PostFunction alike(bool is_inline) {
  return is_inline ? post_alike<kOpcode, true> : post_alike<kOpcode, false>;
}

}  // namespace

int post_through_builder(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** /*refused*/) {
  const auto* to = static_cast<const Destination*>(qp->qp_context);
  ibv_qp_ex* const builder = builder_of(qp);
  ibv_wr_start(builder);
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    begin_request(builder, *request, request->opcode);
    const ibv_sge& range = *request->sg_list;
    if ((request->send_flags & IBV_SEND_INLINE) != 0) {
      // A message's ranges follow each other in memory.
      const ibv_sge& last = request->sg_list[request->num_sge - 1];
      ibv_wr_set_inline_data(builder, reinterpret_cast<void*>(range.addr),
                             last.addr + last.length - range.addr);
    } else if (request->num_sge > 1) {
      ibv_wr_set_sge_list(builder, static_cast<size_t>(request->num_sge), request->sg_list);
    } else {
      ibv_wr_set_sge(builder, range.lkey, range.addr, range.length);
    }
    if (to != nullptr) ibv_wr_set_ud_addr(builder, to->ah, to->qp_number, to->qkey);
  }
  return ibv_wr_complete(builder);
}

PostFunction builder_for(ibv_wr_opcode opcode, bool is_inline) {
  switch (opcode) {
    case IBV_WR_SEND: return alike<IBV_WR_SEND>(is_inline);
    case IBV_WR_RDMA_WRITE: return alike<IBV_WR_RDMA_WRITE>(is_inline);
    case IBV_WR_RDMA_WRITE_WITH_IMM: return alike<IBV_WR_RDMA_WRITE_WITH_IMM>(is_inline);
    case IBV_WR_RDMA_READ: return post_alike<IBV_WR_RDMA_READ, false>;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return post_alike<IBV_WR_ATOMIC_FETCH_AND_ADD, false>;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return post_alike<IBV_WR_ATOMIC_CMP_AND_SWP, false>;
    default: return post_through_builder;
  }
}

}  // namespace rdmascope::datapath
