#include "extended.h"

#include <cerrno>
#include <deque>
#include <map>
#include <vector>

#include "journal.h"
#include "work.h"

namespace rdmascope::test_device::extended {
namespace {

struct Draft {
  ibv_send_wr request{};
  std::vector<ibv_sge> ranges;
  std::vector<uint8_t> inline_bytes;
};

// What lies between a start and its end is one thread's business.
thread_local std::map<const ibv_qp_ex*, std::deque<Draft>> batches;
thread_local std::map<const ibv_cq_ex*, ibv_wc> current;

ibv_send_wr& begin_request(ibv_qp_ex* qp, ibv_wr_opcode opcode, uint64_t needed_op) {
  if (!batches.contains(qp)) violation(EINVAL, "ibv_wr_* without ibv_wr_start");
  if (!(work::send_ops(qp->qp_base) & needed_op)) {
    violation(EINVAL, "opcode %d is not among the QP's send_ops_flags", opcode);
  }
  ibv_send_wr& request = batches[qp].emplace_back().request;
  request.wr_id = qp->wr_id;
  request.opcode = opcode;
  request.send_flags = qp->wr_flags & ~unsigned{IBV_SEND_INLINE};
  return request;
}

Draft& last_draft(ibv_qp_ex* qp) {
  if (batches[qp].empty()) {
    violation(EINVAL, "ibv_wr_set_* before any operation");
    batches[qp].emplace_back();
  }
  return batches[qp].back();
}

void set_inline_list(ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
  Draft& draft = last_draft(qp);
  for (size_t i = 0; i < count; ++i) {
    const auto* start = static_cast<const uint8_t*>(buffers[i].addr);
    draft.inline_bytes.insert(draft.inline_bytes.end(), start, start + buffers[i].length);
  }
  draft.request.send_flags |= IBV_SEND_INLINE;
  draft.ranges = {{reinterpret_cast<uintptr_t>(draft.inline_bytes.data()),
                   static_cast<uint32_t>(draft.inline_bytes.size()), 0}};
}

int complete_batch(ibv_qp_ex* qp) {
  auto batch = batches.extract(qp);
  if (batch.empty()) return violation(EINVAL, "ibv_wr_complete without ibv_wr_start");
  ibv_send_wr* first = nullptr;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s reverse_view
  for (auto draft = batch.mapped().rbegin(); draft != batch.mapped().rend(); ++draft) {
    draft->request.sg_list = draft->ranges.data();
    draft->request.num_sge = static_cast<int>(draft->ranges.size());
    draft->request.next = first;
    first = &draft->request;
  }
  ibv_send_wr* refused = nullptr;
  return first == nullptr ? 0 : ibv_post_send(&qp->qp_base, first, &refused);
}

void install_operations(ibv_qp_ex& target) {
  target.wr_send = [](ibv_qp_ex* qp) { begin_request(qp, IBV_WR_SEND, IBV_QP_EX_WITH_SEND); };
  target.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    begin_request(qp, IBV_WR_SEND_WITH_IMM, IBV_QP_EX_WITH_SEND_WITH_IMM).imm_data = immediate;
  };
  target.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    begin_request(qp, IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE).wr.rdma = {address, key};
  };
  target.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, __be32 immediate) {
    ibv_send_wr& request =
        begin_request(qp, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
    request.wr.rdma = {address, key};
    request.imm_data = immediate;
  };
  target.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    begin_request(qp, IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ).wr.rdma = {address, key};
  };
  target.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t add) {
    begin_request(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
        .wr.atomic = {address, add, 0, key};
  };
  target.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t compare,
                                uint64_t swap) {
    begin_request(qp, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP).wr.atomic = {
        address, compare, swap, key};
  };
}

int poll_next(ibv_cq_ex* cq) {
  ibv_wc& completion = current[cq];
  const int polled = ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &completion);
  if (polled <= 0) return polled == 0 ? ENOENT : errno;
  cq->wr_id = completion.wr_id;
  cq->status = completion.status;
  return 0;
}

int start_polling(ibv_cq_ex* cq, ibv_poll_cq_attr*) {
  if (current.contains(cq)) violation(EDEADLK, "ibv_start_poll without ibv_end_poll");
  const int result = poll_next(cq);
  if (result != 0) current.erase(cq);
  return result;
}

}  // namespace

void install(ibv_qp_ex& target) {
  install_operations(target);
  target.wr_start = [](ibv_qp_ex* qp) {
    if (!batches.try_emplace(qp).second) violation(EDEADLK, "ibv_wr_start within a batch");
  };
  target.wr_complete = complete_batch;
  target.wr_abort = [](ibv_qp_ex* qp) { batches.erase(qp); };
  target.wr_set_sge = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t length) {
    // Providers drop an empty range here.
    if (length > 0) last_draft(qp).ranges = {{address, length, key}};
  };
  target.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* ranges) {
    last_draft(qp).ranges.assign(ranges, ranges + count);
  };
  target.wr_set_inline_data_list = set_inline_list;
  target.wr_set_inline_data = [](ibv_qp_ex* qp, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline_list(qp, 1, &buffer);
  };
  target.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t qp_number, uint32_t key) {
    last_draft(qp).request.wr.ud = {ah, qp_number, key};
  };
}

void install(ibv_cq_ex& target) {
  target.start_poll = start_polling;
  target.next_poll = poll_next;
  target.end_poll = [](ibv_cq_ex* cq) {
    if (current.erase(cq) == 0) violation(EINVAL, "ibv_end_poll after ibv_start_poll failed");
  };
  target.read_opcode = [](ibv_cq_ex* cq) { return current.at(cq).opcode; };
  target.read_vendor_err = [](ibv_cq_ex* cq) { return current.at(cq).vendor_err; };
  target.read_byte_len = [](ibv_cq_ex* cq) { return current.at(cq).byte_len; };
  target.read_imm_data = [](ibv_cq_ex* cq) { return current.at(cq).imm_data; };
  target.read_qp_num = [](ibv_cq_ex* cq) { return current.at(cq).qp_num; };
  target.read_src_qp = [](ibv_cq_ex* cq) { return current.at(cq).src_qp; };
  target.read_wc_flags = [](ibv_cq_ex* cq) { return current.at(cq).wc_flags; };
  target.read_slid = [](ibv_cq_ex* cq) -> uint32_t { return current.at(cq).slid; };
  target.read_sl = [](ibv_cq_ex* cq) { return current.at(cq).sl; };
  target.read_dlid_path_bits = [](ibv_cq_ex* cq) { return current.at(cq).dlid_path_bits; };
}

}  // namespace rdmascope::test_device::extended
