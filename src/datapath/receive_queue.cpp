#include "datapath/receive_queue.h"

#include <algorithm>

#include "datapath/completion_queues.h"

namespace rdmascope::datapath {

namespace {

uint32_t refill_batch(const ReceiveQueue::Shape& shape) {
  if (shape.keeps_data || shape.depth <= shape.sharers) return 1;
  if (shape.batch) return std::min(*shape.batch, shape.depth);
  return std::clamp(std::min(shape.depth / 8, shape.depth - shape.sharers), 1U, 32U);
}

}  // namespace

ReceiveQueue::ReceiveQueue(ibv_qp* qp, ibv_srq* srq, const Shape& shape)
    : batch_(refill_batch(shape)),
      qp_(qp),
      srq_(srq),
      shape_(shape),
      chain_(size_t{(shape.turns + batch_ - 1) / batch_} * batch_),
      ranges_(chain_.size()) {
  for (size_t index = 0; index < chain_.size(); ++index) {
    ranges_[index] = {shape.slots.address(index % shape.turns), shape.bytes, shape.slots.key};
    chain_[index] = {.wr_id = WorkId::for_receive(shape.qp_index, 0),
                     .next = (index + 1) % batch_ == 0 ? nullptr : &chain_[index + 1],
                     .sg_list = &ranges_[index],
                     .num_sge = shape.bytes > 0 || shape.has_empty_range ? 1 : 0};
  }
}

void ReceiveQueue::post_all() {
  for (uint32_t slot = 0; slot < shape_.depth; slot += batch_)
    shape_.keeps_data ? post_into(slot) : post_anywhere(std::min(batch_, shape_.depth - slot));
}

void ReceiveQueue::repost(uint32_t slot) {
  if (!shape_.keeps_data) return post_anywhere(1);
  if (!shape_.walk) return post_into(slot);
  // Each receive keeps to every depth-th place, so none takes another's in whatever order they end.
  const uint64_t places = std::min<uint64_t>(shape_.walk.cycle(), UINT32_MAX);
  const uint64_t next = uint64_t{slot} + shape_.depth;
  post_into(static_cast<uint32_t>(next < places ? next : slot % shape_.depth));
}

void ReceiveQueue::aim(ibv_recv_wr& request, uint64_t slot) const {
  const auto [address, key] = spot_of(slot);
  *request.sg_list = {address, shape_.bytes, key};
}

void ReceiveQueue::post_into(uint32_t slot) {
  chain_.back().wr_id = WorkId::for_receive(shape_.qp_index, slot);
  aim(chain_.back(), slot);
  post(&chain_.back());
}

void ReceiveQueue::post_anywhere(uint32_t count) {
  ibv_recv_wr* const first = &chain_[end_ - count];
  end_ = end_ == chain_.size() ? batch_ : end_ + batch_;
  if (shape_.walk) [[unlikely]] {
    for (ibv_recv_wr* request = first; request != nullptr; request = request->next)
      aim(*request, walked_++);
  }
  post(first);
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
