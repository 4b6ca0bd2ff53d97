#include "datapath/receive_queue.h"

#include <algorithm>

#include "datapath/work_id.h"

namespace rdmascope::datapath {

namespace {

uint32_t refill_batch(const ReceiveQueue::Shape& shape) {
  if (shape.keeps_data || shape.depth <= shape.sharers) return 1;
  if (shape.batch) return std::min(*shape.batch, shape.depth);
  return std::clamp(std::min(shape.depth / 8, shape.depth - shape.sharers), 1U, 32U);
}

}  // namespace

ReceiveQueue::ReceiveQueue(ibv_qp* qp, ibv_srq* srq, const Shape& shape)
    : until_refill_(refill_batch(shape)),
      qp_(qp),
      srq_(srq),
      shape_(shape),
      chain_(until_refill_),
      range_{{shape.slots.address(0), shape.bytes, shape.slots.key}} {
  for (ibv_recv_wr& request : chain_) {
    request = {.wr_id = WorkId::for_receive(shape.qp_index, 0),
               .next = &request == &chain_.back() ? nullptr : &request + 1,
               .sg_list = range_.data(),
               .num_sge = shape.bytes > 0 ? 1 : 0};
  }
}

void ReceiveQueue::post_all() {
  for (uint32_t slot = 0; slot < shape_.depth;) {
    const auto count = std::min(static_cast<uint32_t>(chain_.size()), shape_.depth - slot);
    if (shape_.keeps_data) {
      repost(slot);
    } else {
      post(&chain_[chain_.size() - count]);
    }
    slot += count;
  }
}

void ReceiveQueue::repost(uint32_t slot) {
  if (shape_.keeps_data) {
    chain_.back().wr_id = WorkId::for_receive(shape_.qp_index, slot);
    range_.front().addr = shape_.slots.address(slot);
  }
  post(&chain_.back());
}

void ReceiveQueue::post(ibv_recv_wr* first) {
  ibv_recv_wr* refused = nullptr;
  if (srq_ != nullptr) {
    verbs::require(ibv_post_srq_recv(srq_, first, &refused), "post a receive", "ibv_post_srq_recv");
  } else {
    verbs::require(ibv_post_recv(qp_, first, &refused), "post a receive", "ibv_post_recv");
  }
}

}  // namespace rdmascope::datapath
