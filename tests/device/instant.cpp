#include "instant.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <vector>

#include "journal.h"
#include "settings.h"

namespace rdmascope::test_device::instant {
namespace {

struct Completion {
  uint64_t id;
  ibv_wc_opcode opcode;
  uint32_t qp_number;
  uint32_t bytes;
};

struct Ring {
  uint64_t pushed = 0;
  uint64_t polled = 0;
  uint64_t mask = 0;
  std::vector<Completion> slots;

  Completion& at(uint64_t position) { return slots[position & mask]; }
};

struct SharedReceives {
  /// The first QP to use the SRQ gets all its receives. Until there is one they wait.
  ibv_qp* qp = nullptr;
  std::vector<Completion> waiting;
};

// A look-up would cost more than all the rest. The first word of an object's condition variable
// is free for a pointer: nothing waits on it before the object is destroyed.
template <class State, class Object>
State*& attached(Object* object) {
  return *reinterpret_cast<State**>(&object->cond);
}

template <class Cq>
Ring& ring_of(Cq* cq) {
  return *attached<Ring>(cq);
}

void push_send(const ibv_qp& qp, uint64_t id, ibv_wc_opcode opcode) {
  Ring& ring = ring_of(qp.send_cq);
  Completion& slot = ring.at(ring.pushed++);
  slot.id = id;
  slot.opcode = opcode;
  slot.qp_number = qp.qp_num;
}

void push_receive(const ibv_qp& qp, uint64_t id, uint32_t bytes) {
  Ring& ring = ring_of(qp.recv_cq);
  ring.at(ring.pushed++) = {id, IBV_WC_RECV, qp.qp_num, bytes};
}

// Indexed by ibv_wr_opcode.
constexpr ibv_wc_opcode kCompletionOpcodes[8] = {
    IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE, IBV_WC_SEND,      IBV_WC_SEND,
    IBV_WC_RDMA_READ,  IBV_WC_COMP_SWAP,  IBV_WC_FETCH_ADD, IBV_WC_LOCAL_INV};

int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr**) {
  do {
    if (request->send_flags & IBV_SEND_SIGNALED) [[unlikely]] {
      push_send(*qp, request->wr_id, kCompletionOpcodes[request->opcode % 8]);
    }
  } while ((request = request->next) != nullptr);
  return 0;
}

// Takes over in a context once one of its QPs signals every request. Such a QP is attached to
// itself.
int post_send_signalling_all(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** refused) {
  if (attached<ibv_qp>(qp) == nullptr) return post_send(qp, request, refused);
  for (; request != nullptr; request = request->next) {
    push_send(*qp, request->wr_id, kCompletionOpcodes[request->opcode % 8]);
  }
  return 0;
}

uint32_t bytes_of(const ibv_recv_wr& request) {
  return request.num_sge > 0 ? request.sg_list->length : 0;
}

int post_recv(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr**) {
  for (; request != nullptr; request = request->next) {
    push_receive(*qp, request->wr_id, bytes_of(*request));
  }
  return 0;
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* request, ibv_recv_wr** refused) {
  SharedReceives& shared = *attached<SharedReceives>(srq);
  if (shared.qp != nullptr) return post_recv(shared.qp, request, refused);
  for (; request != nullptr; request = request->next) {
    shared.waiting.push_back({request->wr_id, IBV_WC_RECV, 0, bytes_of(*request)});
  }
  return 0;
}

[[gnu::cold, gnu::noinline]] int overrun() {
  violation(EOVERFLOW, "CQ overrun: more completions than entries");
  return -1;
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* out) {
  Ring& ring = ring_of(cq);
  const uint64_t ready = ring.pushed - ring.polled;
  if (ready == 0) return 0;
  if (ready > ring.mask) return overrun();
  const uint64_t count = std::min(ready, static_cast<uint64_t>(most));
  uint64_t position = ring.polled;
  for (const uint64_t end = ring.polled += count; position != end; ++position, ++out) {
    const Completion& completion = ring.at(position);
    out->wr_id = completion.id;
    out->status = IBV_WC_SUCCESS;
    out->opcode = completion.opcode;
    out->byte_len = completion.bytes;
    out->qp_num = completion.qp_number;
    out->wc_flags = 0;
  }
  return static_cast<int>(count);
}

// The least time, in cycles, from a poll that found a receive to the next post. It is logged at
// the hundredth.
struct AnswerTimer {
  uint64_t received = 0;
  uint64_t least = UINT64_MAX;
  uint64_t answers = 0;
} answer_timer;

uint64_t cycles() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

// One at a time, as they come in a ping-pong.
int poll_and_time(ibv_cq* cq, int /*most*/, ibv_wc* out) {
  const int found = poll_cq(cq, 1, out);
  if (found > 0 && out->opcode == IBV_WC_RECV) answer_timer.received = cycles();
  return found;
}

int time_and_post(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** refused) {
  answer_timer.least = std::min(answer_timer.least, cycles() - answer_timer.received);
  if (++answer_timer.answers == 100) record("answer", "%lu", answer_timer.least);
  return post_send(qp, request, refused);
}

int next_poll(ibv_cq_ex* cq) {
  Ring& ring = ring_of(cq);
  if (ring.polled == ring.pushed) return ENOENT;
  cq->wr_id = ring.at(ring.polled++).id;
  return 0;
}

const Completion& last_polled(ibv_cq_ex* cq) { return ring_of(cq).at(ring_of(cq).polled - 1); }

template <bool kSignalAll, ibv_wc_opcode kOpcode, class... Arguments>
void operation(ibv_qp_ex* qp, Arguments...) {
  if (kSignalAll || (qp->wr_flags & IBV_SEND_SIGNALED)) [[unlikely]] {
    push_send(qp->qp_base, qp->wr_id, kOpcode);
  }
}

template <class... Arguments>
void ignore(Arguments...) {}

template <class... Arguments>
int succeed(Arguments...) {
  return 0;
}

template <bool kSignalAll>
void install_operations(ibv_qp_ex& qp) {
  qp.wr_send = operation<kSignalAll, IBV_WC_SEND>;
  qp.wr_send_imm = operation<kSignalAll, IBV_WC_SEND>;
  qp.wr_rdma_write = operation<kSignalAll, IBV_WC_RDMA_WRITE>;
  qp.wr_rdma_write_imm = operation<kSignalAll, IBV_WC_RDMA_WRITE>;
  qp.wr_rdma_read = operation<kSignalAll, IBV_WC_RDMA_READ>;
  qp.wr_atomic_fetch_add = operation<kSignalAll, IBV_WC_FETCH_ADD>;
  qp.wr_atomic_cmp_swp = operation<kSignalAll, IBV_WC_COMP_SWAP>;
  qp.wr_start = ignore;
  qp.wr_abort = ignore;
  qp.wr_complete = succeed;
  qp.wr_set_sge = ignore;
  qp.wr_set_sge_list = ignore;
  qp.wr_set_inline_data = ignore;
  qp.wr_set_inline_data_list = ignore;
  qp.wr_set_ud_addr = ignore;
}

}  // namespace

void install(ibv_context_ops& ops) {
  ops.post_send = settings().times_answers ? time_and_post : post_send;
  ops.poll_cq = settings().times_answers ? poll_and_time : poll_cq;
  ops.req_notify_cq = [](ibv_cq*, int) { return EOPNOTSUPP; };
  if (settings().instant_receives) {
    ops.post_recv = post_recv;
    ops.post_srq_recv = post_srq_recv;
  } else {
    ops.post_recv = succeed;
    ops.post_srq_recv = succeed;
  }
}

bool is_on(const ibv_context& context) {
  return context.ops.poll_cq == poll_cq || context.ops.poll_cq == poll_and_time;
}

void add_cq(ibv_cq& cq, ibv_cq_ex* extended) {
  auto* ring = attached<Ring>(&cq) = new Ring;
  ring->slots.resize(std::bit_ceil(static_cast<size_t>(cq.cqe) + 1));
  ring->mask = ring->slots.size() - 1;
  if (extended == nullptr) return;
  extended->status = IBV_WC_SUCCESS;
  extended->start_poll = [](ibv_cq_ex* self, ibv_poll_cq_attr*) { return next_poll(self); };
  extended->next_poll = next_poll;
  extended->end_poll = ignore;
  extended->read_opcode = [](ibv_cq_ex* self) { return last_polled(self).opcode; };
  extended->read_byte_len = [](ibv_cq_ex* self) { return last_polled(self).bytes; };
  extended->read_qp_num = [](ibv_cq_ex* self) { return last_polled(self).qp_number; };
  extended->read_vendor_err = extended->read_imm_data = extended->read_src_qp =
      extended->read_wc_flags = [](ibv_cq_ex*) { return 0U; };
}

void remove_cq(ibv_cq& cq) {
  delete attached<Ring>(&cq);
  attached<Ring>(&cq) = nullptr;
}

void add_srq(ibv_srq& srq) { attached<SharedReceives>(&srq) = new SharedReceives; }

void remove_srq(ibv_srq& srq) {
  delete attached<SharedReceives>(&srq);
  attached<SharedReceives>(&srq) = nullptr;
}

void add_qp(ibv_qp& qp, ibv_qp_ex* extended, bool signal_all) {
  attached<ibv_qp>(&qp) = signal_all ? &qp : nullptr;
  if (signal_all) qp.context->ops.post_send = post_send_signalling_all;
  if (extended != nullptr) {
    signal_all ? install_operations<true>(*extended) : install_operations<false>(*extended);
  }
  SharedReceives* shared = qp.srq ? attached<SharedReceives>(qp.srq) : nullptr;
  if (shared != nullptr && shared->qp == nullptr) {
    shared->qp = &qp;
    for (const Completion& waiting : shared->waiting) push_receive(qp, waiting.id, waiting.bytes);
  }
}

}  // namespace rdmascope::test_device::instant
