#include "datapath/fake_device.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/stop.h"
#include "datapath/completion_queues.h"

namespace rdmascope::datapath {
namespace {

using Fate = FakeDevice::Fate;

// Untouchable memory is the first half of this, and its data is in the second.
constexpr uint64_t kArenaHalf = 64 * kMiB;

std::byte* arena() {
  static auto* const kStart = [] {
    void* start = mmap(nullptr, 2 * kArenaHalf, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(start, kArenaHalf, PROT_NONE);
    return static_cast<std::byte*>(start);
  }();
  return kStart;
}

std::byte* data_at(uint64_t address) {
  const bool is_untouchable = address - reinterpret_cast<uintptr_t>(arena()) < kArenaHalf;
  return reinterpret_cast<std::byte*>(address + (is_untouchable ? kArenaHalf : 0));
}

// The last byte lands last, since it may be a marker on which another thread spins.
void land(uint64_t to, uint64_t from, uint32_t bytes, Fate fate) {
  if (bytes == 0) return;
  std::memcpy(data_at(to), data_at(from), bytes - 1);
  if (fate == Fate::damaged) *data_at(to) ^= std::byte{1};
  __atomic_store_n(reinterpret_cast<uint8_t*>(data_at(to) + bytes - 1),
                   std::to_integer<uint8_t>(data_at(from)[bytes - 1]), __ATOMIC_RELEASE);
}

// Each key is the place of its region in this list, counted from 1.
std::deque<ibv_mr>& regions() {
  static std::deque<ibv_mr> all;
  return all;
}

void expect_registered(uint32_t key, uint64_t address, uint32_t bytes) {
  if (bytes == 0) return;
  const ibv_mr& region = regions().at(key - 1);
  const auto start = reinterpret_cast<uintptr_t>(region.addr);
  EXPECT_TRUE(address >= start && address + bytes <= start + region.length) << "outside its region";
}

void complete(ibv_cq* cq, const FakeDevice::Cq::Entry& entry) {
  auto& entries = static_cast<FakeDevice::Cq*>(cq)->entries;
  entries.insert(
      std::ranges::upper_bound(entries, entry.ready_at, {}, &FakeDevice::Cq::Entry::ready_at),
      entry);
  EXPECT_LE(std::ssize(entries), cq->cqe) << "a CQ overran";
}

void act_on_memory(const FakeDevice::Request& request) {
  const ibv_send_wr& work = request.work;
  if ((work.send_flags & IBV_SEND_SIGNALED) != 0 && WorkId{work.wr_id}.is_beside_window()) {
    // Another thread keeps this word up to date.
    *reinterpret_cast<uint64_t*>(request.range.addr) =
        __atomic_load_n(reinterpret_cast<uint64_t*>(work.wr.rdma.remote_addr), __ATOMIC_ACQUIRE);
  } else if (work.opcode == IBV_WR_RDMA_READ) {
    land(request.range.addr, work.wr.rdma.remote_addr, request.range.length, request.fate);
  } else if (work.opcode == IBV_WR_RDMA_WRITE || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    land(work.wr.rdma.remote_addr, request.range.addr, request.range.length, request.fate);
  } else {
    const auto& [address, operand, swap, key] = work.wr.atomic;
    land(request.range.addr, address, sizeof operand, request.fate);
    auto& value = *reinterpret_cast<uint64_t*>(data_at(address));
    if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      value += operand;
    } else if (value == operand) {
      value = swap;
    }
  }
}

// False if it needs a receive, and the peer has none posted.
bool deliver(FakeDevice::Qp& from, const FakeDevice::Request& request) {
  FakeDevice::Qp& to = *from.peer;
  const ibv_wr_opcode opcode = request.work.opcode;
  const bool is_send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
  const bool takes_receive = is_send || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  auto& receives =
      to.srq != nullptr ? static_cast<FakeDevice::Srq*>(to.srq)->receives : to.receives;
  if (takes_receive && receives.empty()) {
    EXPECT_TRUE(FakeDevice::of(to.context).waits_for_receives) << "a message found no receive";
    return false;
  }
  ++from.delivered;
  const auto& [range, work] = std::tie(request.range, request.work);
  expect_registered(range.lkey, range.addr, range.length);
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    expect_registered(work.wr.atomic.rkey, work.wr.atomic.remote_addr, range.length);
  } else if (!is_send) {
    expect_registered(work.wr.rdma.rkey, work.wr.rdma.remote_addr, range.length);
  }
  if (!is_send) act_on_memory(request);
  if (!takes_receive) return true;
  const FakeDevice::Receive receive = receives.front();
  receives.pop_front();
  const uint32_t header = to.qp_type == IBV_QPT_UD ? sizeof(ibv_grh) : 0;
  if (is_send) {
    expect_registered(receive.range.lkey, receive.range.addr, receive.range.length);
    to.landings.push_back(receive.range);
    EXPECT_LE(header + request.range.length, receive.range.length);
    land(receive.range.addr + header, request.range.addr, request.range.length, request.fate);
  }
  ibv_wc arrival{
      .wr_id = receive.id, .byte_len = header + request.range.length, .qp_num = to.qp_num};
  if (opcode != IBV_WR_SEND) arrival.imm_data = request.work.imm_data;
  complete(to.recv_cq, {.completion = arrival, .ready_at = request.timing.arrives_at});
  return true;
}

// A message's ranges must follow each other in memory, and none may be empty.
ibv_sge whole_range_of(const FakeDevice::Qp& qp, const ibv_send_wr& request) {
  EXPECT_LE(static_cast<uint32_t>(request.num_sge), qp.capacity.max_send_sge);
  ibv_sge whole{request.sg_list->addr, 0, request.sg_list->lkey};
  for (const ibv_sge& range : std::span(request.sg_list, static_cast<size_t>(request.num_sge))) {
    EXPECT_TRUE(range.addr == whole.addr + whole.length && range.length > 0);
    whole.length += range.length;
  }
  return whole;
}

void carry_out(FakeDevice::Qp& qp) {
  for (; !qp.waiting.empty(); qp.waiting.pop_front()) {
    const FakeDevice::Request& request = qp.waiting.front();
    ibv_wc_status status = IBV_WC_SUCCESS;
    if (qp.state == IBV_QPS_ERR) {
      status = IBV_WC_WR_FLUSH_ERR;
    } else if (request.fate == Fate::failed) {
      status = IBV_WC_RETRY_EXC_ERR;
      qp.state = IBV_QPS_ERR;
    } else if (request.fate == Fate::unanswered ||
               (request.fate != Fate::lost && !deliver(qp, request) && qp.qp_type == IBV_QPT_RC)) {
      return;
    }
    if (status != IBV_WC_SUCCESS || (request.work.send_flags & IBV_SEND_SIGNALED) != 0) {
      complete(qp.send_cq, {{.wr_id = request.work.wr_id, .status = status},
                            &qp.freed,
                            request.number,
                            request.timing.completes_at});
    }
  }
}

}  // namespace

const memory::Source FakeDevice::kUntouchableMemory{
    .call = "none",
    .allocate =
        [](uint64_t bytes, const memory::Options&) {
          static uint64_t used = 0;
          used += bytes;
          return memory::Allocation(used > kArenaHalf ? nullptr : arena() + used - bytes,
                                    {[](void*, size_t) {}});
        },
    .cpu_may_touch = false,
    .copy =
        [](memory::CopyDirection, void* to, const void* from, size_t bytes,
           const memory::Options&) {
          std::memcpy(data_at(reinterpret_cast<uintptr_t>(to)),
                      data_at(reinterpret_cast<uintptr_t>(from)), bytes);
        }};

FakeDevice::FakeDevice() {
  context_.owner = this;
  context_.device = &device_;
  context_.ops.post_send = post_send;
  context_.ops.poll_cq = poll_cq;
  context_.ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  context_.ops.post_recv = [](ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr**) {
    return of(qp->context).post_receives(of(qp).receives, request);
  };
  context_.ops.post_srq_recv = [](ibv_srq* srq, ibv_recv_wr* request, ibv_recv_wr**) {
    return of(srq->context).post_receives(static_cast<Srq*>(srq)->receives, request);
  };
  pd.context = &context_;
}

FakeDevice& FakeDevice::of(const ibv_context* context) {
  return *static_cast<const Context*>(context)->owner;
}

void FakeDevice::join(ibv_qp* one, ibv_qp* other) {
  of(one).peer = &of(other);
  of(other).peer = &of(one);
  one->state = other->state = IBV_QPS_RTS;
}

int FakeDevice::post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  FakeDevice& device = of(qp->context);
  const std::lock_guard lock(device.mutex_);
  Qp& own = of(qp);
  own.post_lengths.push_back(0);
  for (; request != nullptr; request = request->next) {
    const Fate fate = device.fate_of(own, own.posted + 1);
    if (fate == Fate::refused || own.posted - own.freed == own.capacity.max_send_wr) return ENOMEM;
    own.waiting.push_back({*request, whole_range_of(own, *request), ++own.posted, fate,
                           device.clock != nullptr ? device.timing_of(own, *request) : Timing()});
    ++own.post_lengths.back();
    own.requests.push_back(own.waiting.back());
    own.post_times.push_back(device.clock != nullptr ? device.clock->time() : Clock::now());
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0) own.signalled.push_back(own.posted);
  }
  carry_out(own);
  return 0;
}

int FakeDevice::post_receives(std::deque<Receive>& queue, const ibv_recv_wr* request) {
  const std::lock_guard lock(mutex_);
  for (; request != nullptr; request = request->next)
    queue.push_back({request->wr_id, *request->sg_list});
  for (Qp& qp : qps) {
    EXPECT_LE(qp.receives.size(), qp.capacity.max_recv_wr) << "a receive queue overran";
    carry_out(qp);
  }
  return 0;
}

int FakeDevice::poll_cq(ibv_cq* cq, int most, ibv_wc* completions) {
  FakeDevice& device = of(cq->context);
  const std::lock_guard lock(device.mutex_);
  if (device.clock != nullptr) device.clock->note_poll();
  const uint64_t now = device.clock != nullptr ? device.clock->time() : 0;
  auto& entries = static_cast<Cq*>(cq)->entries;
  int polled = 0;
  for (; polled < most && !entries.empty() && entries.front().ready_at <= now;
       entries.pop_front()) {
    completions[polled++] = entries.front().completion;
    if (entries.front().freed != nullptr) *entries.front().freed = entries.front().through;
  }
  return polled;
}

extern "C" {

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  *device_attr = FakeDevice::of(context).limits;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return &FakeDevice::of(context).pd; }
int ibv_dealloc_pd(ibv_pd* /*pd*/) { return 0; }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* /*pd*/, void* addr, size_t length, uint64_t /*iova*/,
                         unsigned /*access*/) {
  const auto key = static_cast<uint32_t>(regions().size() + 1);
  return &regions().emplace_back(ibv_mr{.addr = addr, .length = length, .lkey = key, .rkey = key});
}
int ibv_dereg_mr(ibv_mr* /*mr*/) { return 0; }

// It is never readable, so a loop that sleeps on it wakes only by its own deadline.
ibv_comp_channel* ibv_create_comp_channel(ibv_context* /*context*/) {
  static ibv_comp_channel silent{.fd = -1};
  return &silent;
}
int ibv_destroy_comp_channel(ibv_comp_channel* /*channel*/) { return 0; }

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* /*cq_context*/,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  ibv_cq& cq = FakeDevice::of(context).cqs.emplace_back();
  cq.context = context;
  cq.cqe = cqe;
  return &cq;
}
int ibv_destroy_cq(ibv_cq* /*cq*/) { return 0; }

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* /*srq_init_attr*/) {
  ibv_srq& srq = FakeDevice::of(pd->context).srqs.emplace_back();
  srq.context = pd->context;
  return &srq;
}
int ibv_destroy_srq(ibv_srq* /*srq*/) { return 0; }

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  auto& qps = FakeDevice::of(pd->context).qps;
  FakeDevice::Qp& qp = qps.emplace_back();
  qp.context = pd->context;
  qp.qp_num = static_cast<uint32_t>(qps.size());
  qp.qp_type = qp_init_attr->qp_type;
  qp.send_cq = qp_init_attr->send_cq;
  qp.recv_cq = qp_init_attr->recv_cq;
  qp.srq = qp_init_attr->srq;
  qp.capacity = qp_init_attr->cap;
  return &qp;
}
int ibv_destroy_qp(ibv_qp* /*qp*/) { return 0; }

}  // extern "C"

}  // namespace rdmascope::datapath
