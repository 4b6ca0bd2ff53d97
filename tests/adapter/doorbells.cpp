// A page is plain memory, where a doorbell can be overwritten before the model looks. So a doorbell
// also stands for all that its neighbours in the page have put in their doorbell records.

#include "doorbells.h"

#include <atomic>
#include <bit>

#include "completions.h"

namespace rdmascope::adapter {
namespace {

/// Two BlueFlame registers, each of two halves that are used in turn.
constexpr size_t kSendDoorbells[] = {0x800, 0x900, 0xa00, 0xb00};

std::optional<std::array<uint32_t, 2>> take_doorbell(Uar& uar, size_t offset) {
  const std::atomic_ref word(*reinterpret_cast<uint64_t*>(&uar.page.bytes[offset]));
  if (word.load() == 0) return {};
  const auto halves = std::bit_cast<std::array<uint32_t, 2>>(word.exchange(0));
  return {{be32toh(halves[0]), be32toh(halves[1])}};
}

uint16_t posted_by(const Qp& qp) {
  uint32_t record = 0;
  const bool is_read =
      qp.sends.blocks > 0 && qp.space.try_read(qp.sends.doorbell_record, &record, sizeof record);
  return is_read ? static_cast<uint16_t>(be32toh(record)) : qp.sends.rung();
}

void ring(Qp& qp, std::optional<uint16_t> named_end) {
  if (qp.attributes.qp_state == IBV_QPS_RESET) return;
  const uint16_t posted = posted_by(qp);
  const uint16_t end = named_end.value_or(posted);
  const uint16_t more = end - qp.sends.rung();
  // The two halves of a register are not read in the order in which they were written.
  if (more == 0 || more > static_cast<uint16_t>(posted - qp.sends.rung())) return;
  qp.sends.doorbells.push_back({end, now_ns()});
  kernel().busy_qps.insert(&qp);
}

}  // namespace

bool answer_doorbells(Uar& uar) {
  bool has_rung = false;
  for (const size_t offset : kSendDoorbells) {
    // It is the start of the last WQE: its index, and then its QP and its size.
    const auto doorbell = take_doorbell(uar, offset);
    if (!doorbell) continue;
    has_rung = true;
    const auto [index_and_opcode, qp_and_size] = *doorbell;
    const auto end =
        static_cast<uint16_t>((index_and_opcode >> 8) + ((qp_and_size & 0x3f) + 3) / 4);
    for (Qp* qp : uar.qps)
      ring(*qp, qp->id == qp_and_size >> 8 ? std::optional(end) : std::nullopt);
  }
  if (!take_doorbell(uar, MLX5_CQ_DOORBELL)) return has_rung;
  for (Cq* cq : uar.cqs) arm(*cq);
  return true;
}

void check_all_was_rung(Qp& qp) {
  answer_doorbells(*qp.uar);
  if (qp.attributes.qp_state != IBV_QPS_RESET && posted_by(qp) != qp.sends.rung())
    record("violation", "a WQE of QP %u on %s got no doorbell", qp.id, qp.port().name.c_str());
}

}  // namespace rdmascope::adapter
