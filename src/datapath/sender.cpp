#include "datapath/sender.h"

#include <endian.h>

#include "base/error.h"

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

/// For any chain. A QP that is not connected has its Destination as its `qp_context`.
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

/// One without any choice in its loop, for a connected QP whose requests all have this opcode and
/// one range, and are all inline or none.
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
