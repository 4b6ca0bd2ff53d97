#include "completions.h"

namespace rdmascope::adapter {
namespace {

constexpr uint32_t kCounterMask = 0xffffff;

/// An armed CQ sends one event, for a CQE that is neither consumed nor older than its last event.
void notify(Cq& cq) {
  if (!cq.arming) return;
  const bool only_solicited = *cq.arming & MLX5_CQ_DB_REQ_NOT_SOL;
  const uint32_t waiting =
      ((only_solicited ? cq.produced_at_solicited : cq.produced) - *cq.arming) & kCounterMask;
  if (waiting == 0 || waiting > kCounterMask / 2 || cq.produced == cq.produced_at_event) return;
  cq.arming.reset();
  cq.produced_at_event = cq.produced;
  const ib_uverbs_comp_event_desc event{cq.user_handle};
  if (cq.channel->send(&event, sizeof event)) ++cq.events;
}

bool is_full(const Cq& cq) {
  return ((cq.produced - cq.known_consumed) & kCounterMask) >= cq.entries;
}

}  // namespace

mlx5_cqe64 completion_of(const Qp& qp, uint8_t kind, uint16_t counter, uint8_t opcode,
                         uint8_t syndrome) {
  mlx5_cqe64 cqe{};
  cqe.srqn_uidx = htobe32(qp.user_index);
  cqe.sop_drop_qpn = htobe32(uint32_t{opcode} << 24 | qp.id);
  cqe.wqe_counter = htobe16(counter);
  cqe.op_own = static_cast<uint8_t>(kind << 4);
  if (syndrome == 0) {
    cqe.timestamp = htobe64(now_ns());
  } else {
    reinterpret_cast<uint8_t*>(&cqe)[offsetof(mlx5_err_cqe, syndrome)] = syndrome;
  }
  return cqe;
}

bool scatter_to_cqe(const Extents& data, mlx5_cqe64& cqe) {
  constexpr uint64_t kRoom = 32;
  const uint64_t length = length_of(data);
  if (length == 0 || length > kRoom || !copy(data, in_the_model(&cqe, kRoom))) return false;
  cqe.op_own |= MLX5_INLINE_SCATTER_32;
  return true;
}

void push(Cq& cq, const mlx5_cqe64& cqe, bool is_solicited) {
  if (cq.has_overrun) return;
  if (is_full(cq)) cq.known_consumed = be32toh(cq.space.get<uint32_t>(cq.doorbell_record));
  if (is_full(cq)) {
    cq.has_overrun = true;
    record("violation", "CQ overrun: it has %u entries", cq.entries);
    return cq.raise(IBV_EVENT_CQ_ERR);
  }
  // The last byte hands the CQE over, by a bit that changes with each round of the ring.
  mlx5_cqe64 owned = cqe;
  owned.op_own |= (cq.produced & cq.entries) != 0 ? 1 : 0;
  const uint64_t end = cq.ring + (uint64_t{cq.produced & (cq.entries - 1)} + 1) * cq.stride;
  require(copy(in_the_model(&owned, sizeof owned), {{cq.space, end - sizeof owned, sizeof owned}}),
          EFAULT);
  ++cq.produced;
  if (is_solicited) cq.produced_at_solicited = cq.produced;
  notify(cq);
}

// A request counts the events that its program has read, in two bits.
void arm(Cq& cq) {
  uint32_t request = kNeverArmed;
  cq.space.try_read(cq.doorbell_record + 4, &request, sizeof request);
  if (request == kNeverArmed || (be32toh(request) >> 28) != cq.events % 4) return;
  cq.arming = be32toh(request);
  notify(cq);
}

}  // namespace rdmascope::adapter
