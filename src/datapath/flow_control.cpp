#include "datapath/flow_control.h"

#include <endian.h>
#include <sched.h>

#include "verbs/handles.h"

namespace rdmascope::datapath {
namespace {

constexpr uint64_t kAnswerOffset = FlowControl::kBytes / 2;

// A software device may copy a word while it changes, so its high half checks its low half.
uint64_t sealed(uint32_t count) { return htobe64(uint64_t{count * 0x9e3779b1U} << 32 | count); }

uint64_t* word_at(std::byte* place) { return reinterpret_cast<uint64_t*>(place); }

}  // namespace

void post_beside_window(ibv_qp& qp, uint32_t qp_index, ibv_wr_opcode opcode, ibv_sge range,
                        const Destination& to) {
  ibv_send_wr request{.wr_id = WorkId::for_send(qp_index, 0),
                      .sg_list = &range,
                      .num_sge = 1,
                      .opcode = opcode,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {to.address, to.key};
  ibv_send_wr* refused = nullptr;
  verbs::require(ibv_post_send(&qp, &request, &refused),
                 opcode == IBV_WR_RDMA_READ ? "post a READ" : "post a WRITE", "ibv_post_send");
}

void FlowControl::grant(uint32_t messages) {
  granted_ += messages;
  __atomic_store_n(word_at(words_.first), sealed(granted_), __ATOMIC_RELEASE);
}

uint32_t FlowControl::spend(uint32_t wanted, uint64_t posted, uint64_t now) {
  const uint32_t credit = limit_ - static_cast<uint32_t>(posted);
  if (!is_reading_ && credit <= full_credit_ / 2) {
    // If asking again has brought nothing, the peer may be waiting for this very CPU.
    if (credit == 0 && starved_since_ != 0) sched_yield();
    read_back(posted);
  }
  if (credit > 0 || starved_since_ == 0) starved_since_ = credit > 0 ? 0 : now;
  return std::min(wanted, credit);
}

bool FlowControl::confirm(uint64_t posted) {
  if (!is_reading_ && posted_before_read_ != posted) read_back(posted);
  return !is_reading_;
}

void FlowControl::read_back(uint64_t posted) {
  post_beside_window(*qp_, qp_index_, IBV_WR_RDMA_READ,
                     {words_.address(0) + kAnswerOffset, sizeof(uint64_t), words_.key},
                     peers_count_);
  is_reading_ = true;
  posted_before_read_ = posted;
}

void FlowControl::take_answer() {
  is_reading_ = false;
  const uint64_t word = __atomic_load_n(word_at(words_.first + kAnswerOffset), __ATOMIC_ACQUIRE);
  const auto count = static_cast<uint32_t>(be64toh(word));
  if (word != sealed(count) || static_cast<int32_t>(count - limit_) < 0) return;
  limit_ = count;
  full_credit_ = count - static_cast<uint32_t>(posted_before_read_);
}

}  // namespace rdmascope::datapath
