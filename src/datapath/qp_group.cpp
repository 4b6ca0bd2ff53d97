#include "datapath/qp_group.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "datapath/completion_fault.h"
#include "host/threads.h"
#include "memory/buffer.h"
#include "verbs/queue_pair.h"

namespace rdmascope::datapath {

QpGroup::QpGroup(const Setting& setting, size_t thread)
    : setting_(setting),
      thread_(thread),
      qp_count_(host::share_of(setting.work.qps, thread, setting.work.threads) * setting.peers),
      domain_(setting.pd, setting.work.is_lock_free),
      peers_keys_(setting.peers) {
  const Workload& work = setting.work;
  const ibv_device_attr& limits = setting.limits;
  const auto most_entries = static_cast<uint64_t>(limits.max_cqe);
  uint64_t own_receives = work.receives(setting.side) ? work.receive_depth : 0;
  uint64_t shared = 0;
  if (work.asked.srq) {
    shared = std::min({std::exchange(own_receives, 0) * qp_count_,
                       static_cast<uint64_t>(limits.max_srq_wr),
                       std::min(most_entries / 2, most_entries - send_slots())});
    if (work.regions > 0 && work.asked.verify)
      shared = std::min(shared, work.working_set_of(thread, 0, nullptr).places());
  }
  make_regions();
  completions_.emplace(*setting.pd.context, most_entries,
                       CompletionQueues::Demand{.qps = qp_count_,
                                                .entries_per_qp = send_slots() + own_receives,
                                                .shared_entries = shared,
                                                .sleeps = work.asked.wait == Wait::event});
  if (shared > 0) srq_ = verbs::create_srq(setting.pd, static_cast<uint32_t>(shared));
  make_qps(static_cast<uint32_t>(shared));
}

void QpGroup::drop_qps() {
  qps_.clear();
  receive_queues_.clear();
}

void QpGroup::make_qps_anew(const Setting& setting) {
  std::construct_at(&setting_, setting);  // Its references cannot be assigned.
  std::array<ibv_wc, 64> stale{};
  while (!completions_->poll(stale).empty()) continue;
  make_qps(0);
}

// Whatever --fill or an earlier run put there, a counter and a marker start at 0.
void QpGroup::clear_target(const QpState& qp) const {
  const Workload& work = setting_.work;
  constexpr uint64_t kZero = 0;
  if (target_ && work.is_atomic())
    work.asked.memory.copy(memory::CopyDirection::into_buffer, qp.target.first, &kZero,
                           sizeof kZero);
  if (target_ && work.uses_marker())
    qp.target.first[work.size_from(other(setting_.side)) - 1] = std::byte{0};
}

void QpGroup::make_regions() {
  const Workload& work = setting_.work;
  const auto make = [&](std::optional<Region>& region, unsigned access) {
    region.emplace(setting_.pd, work.buffer_bytes(thread_, setting_.peers),
                   IBV_ACCESS_LOCAL_WRITE | access, setting_.stop, work.asked.memory,
                   work.registration,
                   work.regions > 0              ? work.regions_of(thread_) * setting_.peers
                   : work.has_region_for_each_qp ? qp_count_
                                                 : 1);
  };
  // On iWARP the answer to a READ is a WRITE.
  const bool is_iwarp = setting_.pd.context->device->transport_type == IBV_TRANSPORT_IWARP;
  if (work.posts(setting_.side))
    make(own_, is_iwarp && work.has_any(kFetches) ? IBV_ACCESS_REMOTE_WRITE : 0);
  if (work.is_target(setting_.side)) make(target_, work.remote_access());
  if (work.is_target(setting_.side) && work.has_inbox()) make(inbox_, 0);
  if (work.has_flow_control) {
    counts_.emplace(setting_.pd, qp_count_ * FlowControl::kBytes,
                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                    setting_.stop);
  }
}

Slots QpGroup::slots_in(const Region& region, const QpState& qp) const {
  const Workload& work = setting_.work;
  if (work.regions > 0) return region.slots(qp.peer * work.buffer_bytes(thread_, 1), work.stride);
  const auto position = static_cast<uint64_t>(&qp - qps_.data());
  return region.slots(work.shares_slots() ? 0 : position * work.qp_bytes(), work.stride);
}

// Each peer has a working set of its own here, so that both ends lay theirs out alike.
WorkingSet QpGroup::working_set_in(const Region& region, const QpState& qp) const {
  const Workload& work = setting_.work;
  return work.working_set_of(thread_, slots_in(region, qp).address(0),
                             &region.local_keys()[size_t{qp.peer} * work.regions_of(thread_)]);
}

Walk QpGroup::walk_through(const WorkingSet& set, const QpState& qp) const {
  const Workload& work = setting_.work;
  if (work.regions == 0) return {};
  return {set, work.walk_order(), qp.index / work.threads,
          static_cast<uint32_t>(qp_count_ / setting_.peers)};
}

void QpGroup::make_qps(uint32_t shared_depth) {
  const Workload& work = setting_.work;
  const bool posts = work.posts(setting_.side);
  const memory::NoScatterToCqe no_scatter(work.asked.memory);
  qps_.resize(qp_count_);
  for (size_t position = 0; position < qp_count_; ++position) {
    setting_.stop.check();
    QpState& qp = qps_[position];
    qp.peer = static_cast<uint32_t>(position % setting_.peers);
    qp.index = static_cast<uint32_t>(thread_ + position / setting_.peers * work.threads);
    if (own_) {
      qp.own = slots_in(*own_, qp);
      qp.own_walk = walk_through(working_set_in(*own_, qp), qp);
    }
    if (target_) {
      qp.target = slots_in(*target_, qp);
      qp.target_walk = walk_through(working_set_in(*target_, qp), qp);
    }
    clear_target(qp);
    qp.handle = verbs::create_qp(
        domain_.pd(), {.type = work.transport.qp_type,
                       .cq = &completions_->for_qp(position),
                       .srq = srq_.get(),
                       .send_depth = send_slots(),
                       .receive_depth = work.receives(setting_.side) ? work.receive_depth : 1,
                       .inline_bytes = posts ? setting_.inline_bytes : 0,
                       .send_ranges = posts ? work.ranges : 1,
                       .operations = work.built_operations()});
    if (shared_depth > 0 && qp_count_ > 1) by_number_.emplace_back(qp.handle->qp_num, &qp);
  }
  std::ranges::sort(by_number_);
  if (work.receives(setting_.side)) make_receive_queues(shared_depth);
}

void QpGroup::make_receive_queues(uint32_t shared_depth) {
  const Workload& work = setting_.work;
  const bool takes_data = work.has(Operation::send);
  const Region& region = inbox_ ? *inbox_ : target_.value();
  // Soft-iWARP refuses a receive without a range, so an empty SEND gets room for a byte.
  ReceiveQueue::Shape shape{
      .depth = srq_ ? shared_depth : work.receive_depth,
      .bytes =
          takes_data
              ? std::max(work.size_from(other(setting_.side)) + work.transport.receive_header, 1U)
              : 0,
      .keeps_data = takes_data && work.asked.verify,
      .turns = work.regions > 0 ? 1 : work.receive_slots(),
      .has_empty_range = work.hardware.provider->needs_empty_range,
      .sharers = srq_ ? static_cast<uint32_t>(qp_count_) : 1,
      .batch = work.receive_batch};
  receive_queues_.reserve(qp_count_);
  for (QpState& qp : qps_) {
    if (!srq_ || receive_queues_.empty()) {
      // An SRQ's slots run on through all the QPs' memory.
      shape.slots = slots_in(region, qp);
      if (takes_data && work.regions > 0) {
        const WorkingSet set = working_set_in(region, qp);
        shape.walk = srq_ ? Walk(set, work.walk_order(), 0, 1) : walk_through(set, qp);
      }
      receive_queues_.emplace_back(qp.handle.get(), srq_.get(), shape);
      ++shape.qp_index;
    }
    qp.receives = &receive_queues_.back();
  }
}

uint32_t QpGroup::remote_key(const QpState& qp) const {
  return target_ && setting_.work.remote_access() != 0 ? target_->remote_key_of(qp.target) : 0;
}

std::span<const uint32_t> QpGroup::remote_keys(size_t peer) const {
  const size_t regions = setting_.work.regions_of(thread_);
  if (!target_ || setting_.work.remote_access() == 0) return {};
  return target_->remote_keys().subspan(peer * regions, regions);
}

void QpGroup::start_receiving(QpState& qp) {
  if (qp.receives != nullptr && (!srq_ || &qp == &qps_.front())) qp.receives->post_all();
}

void QpGroup::aim(QpState& qp, const Destination& destination) {
  const Workload& work = setting_.work;
  if (!work.posts(setting_.side)) return;
  qp.own.stride = work.stride;
  const std::vector<uint32_t>& keys = peers_keys_[qp.peer];
  const Walk peers_walk =
      keys.empty()
          ? Walk()
          : walk_through(work.working_set_of(thread_, destination.address, keys.data()), qp);
  qp.sender.emplace(*qp.handle,
                    Sender::Shape{.qp_index = static_cast<uint32_t>(&qp - qps_.data()),
                                  .operation = work.op,
                                  .has_immediate = work.has_immediate(),
                                  .size = work.size_from(setting_.side),
                                  .inline_bytes = setting_.inline_bytes,
                                  .ranges = work.ranges,
                                  .depth = work.depth,
                                  .batch = work.batch,
                                  .signal_every = work.signal_every,
                                  .slots = work.slots,
                                  .walks = work.walked_bytes > 0,
                                  .spreads_atomics = work.spreads_atomics(),
                                  .is_slotted = work.is_slotted(),
                                  .is_numbered = work.is_numbered(),
                                  .is_built = work.is_built,
                                  .mix = work.mix ? &*work.mix : nullptr,
                                  .own_walk = qp.own_walk,
                                  .peers_walk = peers_walk},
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
  grant(qp, qp.receives != nullptr ? qp.receives->assured() : 0);
}

// Credit counts messages, so it covers those of a mix that take no receive.
void QpGroup::grant(QpState& qp, uint32_t receives) const {
  const std::optional<Mix>& mix = setting_.work.mix;
  const uint64_t before = std::exchange(qp.granted, qp.granted + receives);
  if (mix && receives > 0) {
    receives =
        static_cast<uint32_t>(mix->taker_of(qp.granted) - (before > 0 ? mix->taker_of(before) : 0));
  }
  qp.flow.value().grant(receives);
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
  const std::string_view noun = setting_.work.mix ? "a request" : traits_of(setting_.work.op).noun;
  throw Error(completion_fault(cause, WorkId{cause.wr_id}.is_receive() ? "a receive" : noun));
}

}  // namespace rdmascope::datapath
