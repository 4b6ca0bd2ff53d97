#include "datapath/qp_group.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "datapath/completion_fault.h"
#include "host/threads.h"
#include "memory/scatter.h"

namespace rdmascope::datapath {

QpGroup::QpGroup(const Setting& setting, size_t thread)
    : setting_(setting),
      qp_count_(host::share_of(setting.work.qps, thread, setting.work.threads) * setting.peers) {
  const Workload& work = setting.work;
  const ibv_device_attr& limits = setting.limits;
  const auto most_entries = static_cast<uint64_t>(limits.max_cqe);
  uint64_t own_receives = work.receives(setting.side) ? work.receive_depth : 0;
  uint64_t shared = 0;
  if (work.asked.srq) {
    shared = std::min({std::exchange(own_receives, 0) * qp_count_,
                       static_cast<uint64_t>(limits.max_srq_wr),
                       std::min(most_entries / 2, most_entries - send_slots())});
  }
  make_regions();
  completions_.emplace(*setting.pd.context, most_entries,
                       CompletionQueues::Demand{.qps = qp_count_,
                                                .entries_per_qp = send_slots() + own_receives,
                                                .shared_entries = shared,
                                                .sleeps = work.asked.wait == Wait::event});
  if (shared > 0) srq_ = verbs::create_srq(setting.pd, static_cast<uint32_t>(shared));
  make_qps(thread, static_cast<uint32_t>(shared));
  if (work.receives(setting.side)) make_receive_queues(static_cast<uint32_t>(shared));
}

void QpGroup::reset(const Setting& setting) {
  std::construct_at(&setting_, setting);  // Its references cannot be assigned.
  for (QpState& qp : qps_) {
    ibv_qp_attr state{.qp_state = IBV_QPS_RESET};
    verbs::require(ibv_modify_qp(qp.handle.get(), &state, IBV_QP_STATE), "reset a queue pair",
                   "ibv_modify_qp");
    qp.sender.reset();
    qp.completed = qp.arrived = qp.next_own = qp.next_peers = qp.last_marker = 0;
    clear_target(qp);
  }
  std::array<ibv_wc, 64> stale{};
  while (!completions_->poll(stale).empty()) continue;
  receive_queues_.clear();
  if (setting.work.receives(setting.side)) make_receive_queues(0);
}

// Whatever --fill or an earlier run put there, a counter and a marker start at 0.
void QpGroup::clear_target(const QpState& qp) const {
  const Workload& work = setting_.work;
  constexpr uint64_t kZero = 0;
  if (target_ && work.is_atomic())
    work.asked.memory.copy(memory::Direction::into_buffer, qp.target.first, &kZero, sizeof kZero);
  if (target_ && work.uses_marker()) qp.target.first[work.size - 1] = std::byte{0};
}

uint32_t QpGroup::send_slots() const { return setting_.work.send_slots(setting_.side); }

void QpGroup::make_regions() {
  const Workload& work = setting_.work;
  const auto make = [&](std::optional<Region>& region, unsigned access) {
    region.emplace(setting_.pd, work.buffer_bytes(qp_count_), IBV_ACCESS_LOCAL_WRITE | access,
                   setting_.stop, work.asked.memory, work.registration);
  };
  // On iWARP the answer to a READ is a WRITE.
  const bool is_iwarp = setting_.pd.context->device->transport_type == IBV_TRANSPORT_IWARP;
  if (work.posts(setting_.side))
    make(own_, is_iwarp && work.fetches() ? IBV_ACCESS_REMOTE_WRITE : 0);
  if (work.is_target(setting_.side)) make(target_, work.remote_access());
  if (work.has_flow_control) {
    counts_.emplace(setting_.pd, qp_count_ * FlowControl::kBytes,
                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                    setting_.stop);
  }
}

void QpGroup::make_qps(size_t thread, uint32_t shared_depth) {
  const Workload& work = setting_.work;
  const bool posts = work.posts(setting_.side);
  const memory::NoScatterToCqe no_scatter(work.asked.memory);
  qps_.resize(qp_count_);
  for (size_t position = 0; position < qp_count_; ++position) {
    setting_.stop.check();
    QpState& qp = qps_[position];
    qp.peer = static_cast<uint32_t>(position % setting_.peers);
    qp.index = static_cast<uint32_t>(thread + position / setting_.peers * work.threads);
    const uint64_t offset = work.shares_slots() ? 0 : position * work.qp_bytes();
    if (own_) qp.own = own_->slots(offset, work.stride);
    if (target_) qp.target = target_->slots(offset, work.stride);
    clear_target(qp);
    qp.handle = verbs::create_qp(
        setting_.pd, {.type = work.transport.qp_type,
                      .cq = &completions_->for_qp(position),
                      .srq = srq_.get(),
                      .send_depth = send_slots(),
                      .receive_depth = work.receives(setting_.side) ? work.receive_depth : 1,
                      .inline_bytes = posts ? setting_.inline_bytes : 0,
                      .operations = work.built_operations()});
    if (shared_depth > 0 && qp_count_ > 1) by_number_.emplace_back(qp.handle->qp_num, &qp);
  }
  std::ranges::sort(by_number_);
}

void QpGroup::make_receive_queues(uint32_t shared_depth) {
  const Workload& work = setting_.work;
  const bool takes_data = work.op == Operation::send;
  // Soft-iWARP refuses a receive without a range, so an empty SEND gets room for a byte.
  ReceiveQueue::Shape shape{
      .depth = srq_ ? shared_depth : work.receive_depth,
      .bytes = takes_data ? std::max(work.size + work.transport.receive_header, 1U) : 0,
      .keeps_data = takes_data && work.asked.verify,
      .sharers = srq_ ? static_cast<uint32_t>(qp_count_) : 1,
      .batch = work.receive_batch};
  receive_queues_.reserve(qp_count_);
  for (QpState& qp : qps_) {
    if (!srq_ || receive_queues_.empty()) {
      shape.slots = qp.target;
      receive_queues_.emplace_back(qp.handle.get(), srq_.get(), shape);
      ++shape.qp_index;
    }
    qp.receives = &receive_queues_.back();
    // An SRQ's slots run on through all the QPs' memory.
    if (srq_ && takes_data) qp.target = qps_.front().target;
  }
}

uint32_t QpGroup::remote_key() const {
  return target_ && setting_.work.remote_access() != 0 ? target_->remote_key() : 0;
}

void QpGroup::start_receiving(QpState& qp) {
  if (qp.receives != nullptr && (!srq_ || &qp == &qps_.front())) qp.receives->post_all();
}

void QpGroup::aim(QpState& qp, const Destination& destination) {
  const Workload& work = setting_.work;
  if (!work.posts(setting_.side)) return;
  qp.own.stride = work.stride;
  qp.sender.emplace(*qp.handle,
                    Sender::Shape{.qp_index = static_cast<uint32_t>(&qp - qps_.data()),
                                  .operation = work.op,
                                  .has_immediate = work.has_immediate(),
                                  .size = work.size,
                                  .is_inline = work.size > 0 && work.size <= setting_.inline_bytes,
                                  .depth = work.depth,
                                  .batch = work.batch,
                                  .signal_every = work.signal_every,
                                  .slots = work.slots,
                                  .walks = work.walked_bytes > 0,
                                  .is_slotted = work.is_slotted(),
                                  .is_numbered = work.is_numbered(),
                                  .is_built = work.transport.needs_builder},
                    qp.own, destination);
}

Slots QpGroup::words_of(const QpState& qp) const {
  return counts_->slots(static_cast<uint64_t>(&qp - qps_.data()) * FlowControl::kBytes, 0);
}

Destination QpGroup::count_of(const QpState& qp) const {
  return {.address = words_of(qp).address(0), .key = counts_->remote_key()};
}

void QpGroup::start_flow_control(QpState& qp, const Destination& peers_count) {
  qp.flow.emplace(*qp.handle, static_cast<uint32_t>(&qp - qps_.data()), words_of(qp), peers_count);
  if (qp.receives != nullptr && qp.receives->assured() == 0) {
    throw unsupported_error("the shared receive queue has no receive for each QP",
                            "the device's max_srq_wr is below --qps",
                            "lower --qps, or leave --srq out");
  }
  qp.flow->grant(qp.receives != nullptr ? qp.receives->assured() : 0);
}

QpState& QpGroup::qp_numbered(uint32_t qp_number) {
  return *std::ranges::lower_bound(by_number_, qp_number, {}, [](const auto& entry) {
            return entry.first;
          })->second;
}

void QpGroup::throw_failure(std::span<const ibv_wc> failed) {
  ibv_wc cause = failed.front();
  std::array<ibv_wc, 64> behind{};
  for (; cause.status == IBV_WC_WR_FLUSH_ERR && !failed.empty();
       failed = completions_->poll(behind)) {
    const auto found = std::ranges::find_if(failed, [](const ibv_wc& completion) {
      return completion.status != IBV_WC_SUCCESS && completion.status != IBV_WC_WR_FLUSH_ERR;
    });
    if (found != failed.end()) cause = *found;
  }
  throw Error(completion_fault(
      cause, WorkId{cause.wr_id}.is_receive() ? "a receive" : traits_of(setting_.work.op).noun));
}

}  // namespace rdmascope::datapath
