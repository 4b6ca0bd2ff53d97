#include "datapath/sender.h"

#include <endian.h>

#include "base/error.h"

namespace rdmascope::datapath {
namespace {

// No range is empty, since hardware reads a length of 0 as 2 GiB.
void cut_into_ranges(ibv_send_wr& request, const Spot& start, uint32_t size, uint32_t most) {
  const uint32_t count = std::min(size, most);
  const uint32_t each = count > 1 ? size / count : size;
  request.num_sge = static_cast<int>(count);
  ibv_sge* range = request.sg_list;
  *range = {start.address, size, start.key};
  for (uint32_t index = 1; index < count; ++index, ++range) {
    range[1] = {range->addr + each, range->length - each, start.key};
    range->length = each;
  }
}

}  // namespace

Sender::Sender(ibv_qp& qp, const Shape& shape, const Slots& own, const Destination& to)
    : window_(shape.depth, shape.signal_every),
      qp_(&qp),
      post_(shape.is_built ? post_through_builder : qp.context->ops.post_send),
      batch_(shape.batch),
      qp_index_(shape.qp_index),
      varies_(shape.is_slotted || shape.is_numbered || shape.mix != nullptr || shape.own_walk),
      is_regular_(!varies_ && shape.batch == shape.signal_every),
      has_whole_intervals_(!varies_ && !is_regular_ && shape.signal_every % shape.batch == 0),
      shape_(shape),
      own_(own),
      to_(to),
      chain_(shape.walks && shape.batch == 1 ? shape.slots : shape.batch),
      ranges_(chain_.size() * shape.ranges) {
  if (shape.is_built) qp.qp_context = to.ah != nullptr ? &to_ : nullptr;
  flags_ = flags_of({shape.operation, shape.size});
  turn_ = chain_.data();
  end_ = turn_ + chain_.size();
  for (size_t index = 0; index < chain_.size(); ++index) {
    ibv_send_wr& request = chain_[index];
    request.wr_id = WorkId::for_send(qp_index_, 0);
    request.next = (index + 1) % batch_ == 0 ? nullptr : &request + 1;
    request.sg_list = &ranges_[index * shape.ranges];
    aim(request, index % shape.slots);
    if (is_regular_ && request.next == nullptr) signal_whole_batch(request);
  }
  if (shape.is_built && shape.mix == nullptr && shape.ranges == 1 && to.ah == nullptr)
    post_ = builder_for(chain_.front().opcode, flags_ != 0);
}

// The common case, in which nothing is decided for each post: whole batches fit a signalling
// interval, and the pass does not end soon.
[[gnu::flatten]] bool Sender::fill_in_intervals() {
  const uint32_t every = shape_.signal_every;
  const uint32_t owed = window_.before_signal() + 1;
  if (!has_whole_intervals_ || window_.remaining() < uint64_t{window_.room()} + every ||
      owed % batch_ != 0)
    return false;
  uint32_t posts = window_.room() / batch_;
  window_.post_steadily(posts * batch_);
  ibv_send_wr* const first = end_ - batch_;
  ibv_send_wr& last = end_[-1];
  last.wr_id = WorkId::for_send(qp_index_, every);
  for (uint32_t through = owed / batch_; posts >= through; through = every / batch_) {
    post_again(first, through - 1);
    last.send_flags = flags_ | IBV_SEND_SIGNALED;
    post(first);
    last.send_flags = flags_;
    posts -= through;
  }
  post_again(first, posts);
  return window_.awaits_completion();
}

void Sender::fill_irregularly() {
  if (fill_in_intervals()) return;
  while (const uint32_t count = window_.next_batch(batch_)) {
    const uint32_t plain = varies_ ? 0 : window_.before_signal();
    if (plain < count) {
      post_batch(count);
      continue;
    }
    const uint32_t posts = std::min(plain, window_.room()) / count;
    window_.post_unsignalled(count * posts);
    post_again(end_ - count, posts);
  }
}

unsigned Sender::flags_of(const Message& message) const {
  const bool fits = message.size > 0 && message.size <= shape_.inline_bytes;
  return fits && !message.fetches() ? IBV_SEND_INLINE : 0;
}

void Sender::aim(ibv_send_wr& request, uint64_t slot) const {
  const bool is_mixed = shape_.mix != nullptr;
  const Message message =
      is_mixed ? shape_.mix->at(number_) : Message{shape_.operation, shape_.size};
  request.opcode = !shape_.has_immediate || is_mixed ? traits_of(message.op).opcode
                   : message.op == Operation::send   ? IBV_WR_SEND_WITH_IMM
                                                     : IBV_WR_RDMA_WRITE_WITH_IMM;
  request.send_flags = flags_of(message);
  cut_into_ranges(
      request, shape_.own_walk ? shape_.own_walk.at(number_) : Spot{own_.address(slot), own_.key},
      message.size, message.is_atomic() ? 1 : shape_.ranges);

  const auto [place, key] = shape_.peers_walk ? shape_.peers_walk.at(number_)
                                              : Spot{to_.address + slot * own_.stride, to_.key};
  const uint64_t word = shape_.spreads_atomics ? place : to_.address;
  if (to_.ah != nullptr && message.op == Operation::send) {
    request.wr.ud = {to_.ah, to_.qp_number, to_.qkey};
  } else if (message.op == Operation::fetch_add) {
    request.wr.atomic = {word, 1, 0, key};
  } else if (message.op == Operation::cmp_swap) {
    // A verified swap counts up, and any other swaps 0 for 0.
    request.wr.atomic = {word, shape_.is_slotted ? number_ : 0, shape_.is_slotted ? number_ + 1 : 0,
                         key};
  } else {
    request.wr.rdma = {place, key};
  }
}

void Sender::vary(ibv_send_wr* first) {
  const bool moves = shape_.is_slotted || shape_.mix != nullptr || shape_.own_walk;
  for (ibv_send_wr* request = first; request != end_; ++request, ++number_) {
    request->imm_data = htobe32(static_cast<uint32_t>(number_));
    if (moves) aim(*request, shape_.is_slotted ? number_ - first_number_ : number_ % shape_.slots);
  }
}

void Sender::throw_refusal(int returned) const {
  const int error_number = error_number_of(returned);
  if (shape_.is_built) {
    throw call_error("could not post a work request", "ibv_wr_complete", error_number);
  }
  throw call_error("could not post a work request", "ibv_post_send", error_number);
}

}  // namespace rdmascope::datapath
