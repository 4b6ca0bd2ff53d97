// Work requests on their way to the provider.

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <list>
#include <set>
#include <span>

#include "context.h"
#include "gpu.h"
#include "intercept.h"
#include "journal.h"
#include "work_state.h"

namespace rdmascope::test_device::work {
namespace {

std::span<ibv_sge> ranges_of(const ibv_send_wr& request) {
  return {request.sg_list, static_cast<size_t>(request.num_sge)};
}

uint64_t length_of(const ibv_send_wr& request) {
  uint64_t length = 0;
  for (const ibv_sge& range : ranges_of(request)) length += range.length;
  return length;
}

uint8_t* byte_at(const ibv_send_wr& request, uint64_t offset) {
  const ibv_sge* range = request.sg_list;
  for (; offset >= range->length; ++range) offset -= range->length;
  return gpu::reach(range->addr + offset);
}

bool is_atomic(const ibv_send_wr& request) {
  return request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
         request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

int check_send(const QpState& qp, const ibv_send_wr& request) {
  const uint64_t length = length_of(request);
  const bool reads = request.opcode == IBV_WR_RDMA_READ || is_atomic(request);
  // On iWARP the connection manager sets the state and the READ depth, unseen from here.
  const bool is_moved_by_kernel = qp.qp->context->device->transport_type == IBV_TRANSPORT_IWARP;
  if (qp.qp->state < IBV_QPS_RTS && !is_moved_by_kernel) {
    return violation(EINVAL, "send posted before the QP was in RTS");
  }
  if (settings().efa && !qp.signal_all && !(request.send_flags & IBV_SEND_SIGNALED)) {
    return violation(EINVAL, "an unsignalled send, which EFA refuses");
  }
  if (qp.sends_posted - qp.sends_freed >= qp.capacity.max_send_wr) {
    return violation(ENOMEM, "send queue overflow: no polled completion has freed any of %u slots",
                     qp.capacity.max_send_wr);
  }
  if (static_cast<uint32_t>(request.num_sge) > qp.capacity.max_send_sge) {
    return violation(EINVAL, "%d ranges in a send, but the QP takes %u", request.num_sge,
                     qp.capacity.max_send_sge);
  }
  for (const ibv_sge& range : ranges_of(request)) {
    if (range.length == 0 && !(request.send_flags & IBV_SEND_INLINE)) {
      return violation(EINVAL, "a range of length 0, which hardware reads as 2 GiB");
    }
  }
  if (request.send_flags & IBV_SEND_INLINE) {
    if (reads) return violation(EINVAL, "inline flag on a READ or an atomic");
    if (length > qp.capacity.max_inline_data) {
      return violation(ENOMEM, "%" PRIu64 " bytes inline, but the QP takes %u", length,
                       qp.capacity.max_inline_data);
    }
  }
  if (reads && qp.read_depth == 0 && !is_moved_by_kernel)
    return violation(EINVAL, "READ or atomic with READ depth 0");
  if (is_atomic(request) && (request.wr.atomic.remote_addr % 8 != 0 || length != 8)) {
    return violation(EINVAL, "an atomic that is not 8 aligned bytes");
  }
  return 0;
}

void owe_completion(ibv_cq* cq) {
  CqState& own = state().cqs[cq];
  if (++own.owed > own.entries && settings().strict) {
    violation(EOVERFLOW, "CQ overrun: more completions can be outstanding than its %d entries",
              own.entries);
  }
}

void corrupt(QpState& qp, ibv_send_wr& request, uint64_t offset) {
  if (request.opcode == IBV_WR_RDMA_READ) {
    qp.flips.push_back({qp.sends_posted + 1, byte_at(request, offset)});
  } else if (is_atomic(request)) {
    auto& atomic = request.wr.atomic;
    (request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? atomic.swap : atomic.compare_add) ^=
        uint64_t{0xff} << (8 * offset);
  } else {
    Forgery& forgery = qp.forgeries.emplace_back();
    for (const ibv_sge& range : ranges_of(request)) {
      const uint8_t* start = gpu::reach(range.addr);
      forgery.bytes.insert(forgery.bytes.end(), start, start + range.length);
    }
    forgery.bytes[offset] ^= 0xff;
    const auto address = reinterpret_cast<uintptr_t>(forgery.bytes.data());
    const auto length = static_cast<uint32_t>(forgery.bytes.size());
    forgery.region = REAL(ibv_reg_mr_iova2)(qp.qp->pd, forgery.bytes.data(), length, address, 0);
    if (forgery.region == nullptr) reject_setting("flip, with no memory to register");
    forgery.range = {address, length, forgery.region->lkey};
    request.sg_list = &forgery.range;
    request.num_sge = 1;
  }
}

/// A key that is not among the latest used costs a delay, as in an adapter.
void translate(uint32_t key) {
  static auto& cached = *new std::list<uint32_t>();
  const auto found = std::find(cached.begin(), cached.end(), key);
  if (found != cached.end()) return cached.splice(cached.begin(), cached, found);
  cached.push_front(key);
  if (cached.size() > settings().cached_keys) cached.pop_back();
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::microseconds(settings().miss_microseconds);
  while (std::chrono::steady_clock::now() < end) continue;
}

/// Checks and counts one request, and may corrupt it. Returns 0 or the errno that refuses it.
int admit_send(QpState& qp, ibv_send_wr& request) {
  if (qp.broken) return 0;
  if (const int error = settings().strict ? check_send(qp, request) : 0) return error;
  if (const uint64_t length = length_of(request)) {
    static Site& messages = Site::named("message");
    const Fault* fault = messages.pass();
    if (asks_for(fault, Action::flip)) corrupt(qp, request, fault->value % length);
  }
  if (settings().cached_keys > 0 && request.num_sge > 0) translate(request.sg_list->lkey);
  ++qp.sends_posted;
  if (qp.signal_all || (request.send_flags & IBV_SEND_SIGNALED)) {
    qp.signalled.push_back(qp.sends_posted);
    owe_completion(qp.qp->send_cq);
  }
  return 0;
}

int admit_receive(QpState& qp, const ibv_recv_wr& request) {
  if (qp.broken) return 0;
  if (settings().efa && request.num_sge == 0)
    return violation(EINVAL, "a receive without a range, which EFA never posts");
  if (settings().strict && !settings().efa && request.num_sge > 0 && request.sg_list->length == 0)
    return violation(EINVAL, "a range of length 0, which hardware reads as 2 GiB");
  if (settings().trace && request.num_sge > 0)
    record("receive", "%" PRIx64, uint64_t{request.sg_list->addr});
  if (settings().strict && qp.receives_posted >= qp.capacity.max_recv_wr) {
    return violation(ENOMEM, "receive queue overflow: it has %u slots", qp.capacity.max_recv_wr);
  }
  ++qp.receives_posted;
  owe_completion(qp.qp->recv_cq);
  return 0;
}

/// The entries of all the CQs that can take a receive of this SRQ.
int64_t room_for(const ibv_srq* srq) {
  std::set<const ibv_cq*> cqs;
  for (const auto& [key, qp] : state().qps) {
    if (qp.qp->srq == srq) cqs.insert(qp.qp->recv_cq);
  }
  int64_t entries = 0;
  for (const ibv_cq* cq : cqs) entries += state().cqs[cq].entries;
  return cqs.empty() ? INT64_MAX : entries;
}

int admit_shared_receive(const ibv_srq* srq) {
  SrqState& shared = state().srqs[srq];
  if (settings().strict && shared.posted >= shared.slots) {
    return violation(ENOMEM, "SRQ overflow: it has %u slots", shared.slots);
  }
  if (++shared.posted > room_for(srq) && settings().strict) {
    violation(EOVERFLOW, "CQ overrun: the SRQ holds more receives than its QPs' CQs have entries");
  }
  return 0;
}

/// Posts copies of the requests that `admit` lets through, up to the first that it refuses.
template <class Request, class Admit, class Post>
int post_admitted(Request* requests, Request** refused, Admit admit, Post post) {
  std::vector<Request> copies;
  int error = 0;
  {
    const std::lock_guard lock(state().mutex);
    for (*refused = requests; *refused != nullptr; *refused = (*refused)->next) {
      Request copy = **refused;
      if ((error = admit(copy)) != 0) break;
      copies.push_back(copy);
    }
  }
  if (copies.empty()) return error;
  for (Request& copy : copies) copy.next = &copy == &copies.back() ? nullptr : &copy + 1;
  Request* refused_copy = copies.data();
  if (const int provider_error = post(copies.data(), &refused_copy)) {
    *refused = requests;
    for (Request* copy = copies.data(); copy < refused_copy; ++copy) *refused = (*refused)->next;
    return provider_error;
  }
  return error;
}

}  // namespace

int post_send(ibv_qp* qp, ibv_send_wr* requests, ibv_send_wr** refused) {
  *refused = requests;
  return intercept("ibv_post_send", [&] {
    return post_admitted(
        requests, refused, [&](ibv_send_wr& copy) { return admit_send(state().of(*qp), copy); },
        [&](auto... list) { return provider(qp->context).context.ops.post_send(qp, list...); });
  });
}

int post_recv(ibv_qp* qp, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  *refused = requests;
  return intercept("ibv_post_recv", [&] {
    return post_admitted(
        requests, refused, [&](ibv_recv_wr& copy) { return admit_receive(state().of(*qp), copy); },
        [&](auto... list) { return provider(qp->context).context.ops.post_recv(qp, list...); });
  });
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  *refused = requests;
  return intercept("ibv_post_srq_recv", [&] {
    return post_admitted(
        requests, refused, [&](ibv_recv_wr&) { return admit_shared_receive(srq); },
        [&](auto... list) {
          return provider(srq->context).context.ops.post_srq_recv(srq, list...);
        });
  });
}

}  // namespace rdmascope::test_device::work
