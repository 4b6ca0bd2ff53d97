#include "datapath/sender.h"

#include <endian.h>

#include "base/error.h"

namespace rdmascope::datapath {

Sender::Sender(ibv_qp& qp, const Shape& shape, const Slots& own, const Destination& to)
    : window_(shape.depth, shape.signal_every),
      qp_(&qp),
      post_(shape.is_built ? post_through_builder : qp.context->ops.post_send),
      batch_(shape.batch),
      qp_index_(shape.qp_index),
      flags_(shape.is_inline ? IBV_SEND_INLINE : 0),
      varies_(shape.is_slotted || shape.is_numbered),
      is_regular_(!varies_ && shape.batch == shape.signal_every),
      operation_(shape.operation),
      is_slotted_(shape.is_slotted),
      walks_(shape.walks),
      own_(own),
      to_(to),
      chain_(shape.walks && shape.batch == 1 ? shape.slots : shape.batch),
      ranges_(chain_.size()) {
  const ibv_wr_opcode with_immediate =
      operation_ == Operation::send ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
  if (shape.is_built) qp.qp_context = &to_;
  turn_ = chain_.data();
  end_ = turn_ + chain_.size();
  for (size_t index = 0; index < chain_.size(); ++index) {
    ibv_send_wr& request = chain_[index];
    ranges_[index] = {.length = shape.size, .lkey = own.key};
    request.wr_id = WorkId::for_send(qp_index_, 0);
    request.next = (index + 1) % batch_ == 0 ? nullptr : &request + 1;
    request.sg_list = &ranges_[index];
    request.num_sge = shape.size > 0 ? 1 : 0;  // hardware reads a length of 0 as 2 GiB
    request.opcode = shape.has_immediate ? with_immediate : traits_of(operation_).opcode;
    request.send_flags = flags_;
    aim(request, index % shape.slots);
    if (is_regular_ && request.next == nullptr) signal_whole_batch(request);
  }
}

void Sender::fill_irregularly() {
  while (const uint32_t count = window_.next_batch(batch_)) {
    const uint32_t plain = varies_ ? 0 : window_.before_signal();
    if (plain < count) {
      post_batch(count);
      continue;
    }
    uint32_t posts = std::min(plain, window_.room()) / count;
    window_.post_unsignalled(count * posts);
    for (ibv_send_wr* const first = end_ - count; posts > 0; --posts) post(first);
  }
}

void Sender::aim(ibv_send_wr& request, uint64_t slot) const {
  request.sg_list->addr = own_.address(slot);
  const uint64_t place = to_.address + slot * own_.stride;
  const uint64_t word = walks_ ? place : to_.address;
  if (to_.ah != nullptr && operation_ == Operation::send) {
    request.wr.ud = {to_.ah, to_.qp_number, to_.qkey};
  } else if (operation_ == Operation::fetch_add) {
    request.wr.atomic = {word, 1, 0, to_.key};
  } else if (operation_ == Operation::cmp_swap) {
    // Every swap succeeds: a verified one counts up, and any other swaps 0 for 0.
    request.wr.atomic = {word, number_, varies_ ? number_ + 1 : 0, to_.key};
  } else {
    request.wr.rdma = {place, to_.key};
  }
}

void Sender::vary(ibv_send_wr* first) {
  for (ibv_send_wr* request = first; request != end_; ++request, ++number_) {
    request->imm_data = htobe32(static_cast<uint32_t>(number_));
    if (is_slotted_) aim(*request, number_ - first_number_);
  }
}

int Sender::post_through_builder(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** /*refused*/) {
  const auto& to = *static_cast<const Destination*>(qp->qp_context);
  ibv_qp_ex* const builder = ibv_qp_to_qp_ex(qp);
  ibv_wr_start(builder);
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    builder->wr_id = request->wr_id;
    builder->wr_flags = request->send_flags & IBV_SEND_SIGNALED;
    const auto& [address, key] = request->wr.rdma;
    switch (request->opcode) {
      case IBV_WR_SEND: ibv_wr_send(builder); break;
      case IBV_WR_SEND_WITH_IMM: ibv_wr_send_imm(builder, request->imm_data); break;
      case IBV_WR_RDMA_WRITE: ibv_wr_rdma_write(builder, key, address); break;
      case IBV_WR_RDMA_READ: ibv_wr_rdma_read(builder, key, address); break;
      default: ibv_wr_rdma_write_imm(builder, key, address, request->imm_data); break;
    }
    const ibv_sge& range = *request->sg_list;
    if ((request->send_flags & IBV_SEND_INLINE) != 0) {
      ibv_wr_set_inline_data(builder, reinterpret_cast<void*>(range.addr), range.length);
    } else {
      ibv_wr_set_sge(builder, range.lkey, range.addr, range.length);
    }
    ibv_wr_set_ud_addr(builder, to.ah, to.qp_number, to.qkey);
  }
  return ibv_wr_complete(builder);
}

void Sender::throw_refusal(int returned) const {
  const int error_number = error_number_of(returned);
  if (post_ == post_through_builder) {
    throw call_error("could not post a work request", "ibv_wr_complete", error_number);
  }
  throw call_error("could not post a work request", "ibv_post_send", error_number);
}

}  // namespace rdmascope::datapath
