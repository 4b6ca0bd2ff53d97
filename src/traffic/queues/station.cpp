#include "traffic/queues/station.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "verbs/completion_fault.h"

namespace rdmascope::traffic {
namespace {

std::string_view request_name(Operation operation) {
  switch (operation) {
    case Operation::send: return "a SEND";
    case Operation::write:
    case Operation::write_imm: return "a WRITE";
    case Operation::read: return "a READ";
    default: return "an atomic";
  }
}

}  // namespace

Station::Station(const Setting& setting, size_t thread)
    : setting_(setting),
      lane_count_(host::share_of(setting.plan.qps, thread, setting.plan.threads) * setting.peers) {
  const Plan& plan = setting.plan;
  const ibv_device_attr& limits = setting.device.limits();
  const auto most_entries = static_cast<uint64_t>(limits.max_cqe);
  uint64_t own_receives = plan.receives(setting.side) ? plan.receive_depth : 0;
  uint64_t shared = 0;
  if (plan.asked.srq) {
    shared = std::min({std::exchange(own_receives, 0) * lane_count_,
                       static_cast<uint64_t>(limits.max_srq_wr),
                       std::min(most_entries / 2, most_entries - plan.depth)});
  }
  make_regions();
  completions_.emplace(
      setting.device.context(), most_entries,
      verbs::CompletionQueues::Demand{
          .qps = lane_count_,
          .entries_per_qp = (plan.posts(setting.side) ? plan.depth : 1) + own_receives,
          .shared_entries = shared,
          .sleeps = plan.asked.wait == Wait::event});
  if (shared > 0) srq_ = verbs::create_srq(setting.pd, static_cast<uint32_t>(shared));
  make_lanes(thread, static_cast<uint32_t>(shared));
  if (plan.receives(setting.side)) make_receive_queues(static_cast<uint32_t>(shared));
}

void Station::make_regions() {
  const Plan& plan = setting_.plan;
  const auto make = [&](std::optional<Region>& region, unsigned access) {
    region.emplace(setting_.pd, plan.buffer_bytes(lane_count_), IBV_ACCESS_LOCAL_WRITE | access,
                   setting_.stop, plan.asked.memory, plan.asked.registration);
  };
  // On iWARP the answer to a READ is a WRITE.
  const bool is_iwarp = setting_.device.context().device->transport_type == IBV_TRANSPORT_IWARP;
  if (plan.posts(setting_.side))
    make(own_, is_iwarp && plan.fetches() ? IBV_ACCESS_REMOTE_WRITE : 0);
  if (plan.is_target(setting_.side)) make(target_, plan.remote_access());
}

void Station::make_lanes(size_t thread, uint32_t shared_depth) {
  const Plan& plan = setting_.plan;
  const bool posts = plan.posts(setting_.side);
  lanes_.resize(lane_count_);
  for (size_t position = 0; position < lane_count_; ++position) {
    setting_.stop.check();
    Lane& lane = lanes_[position];
    lane.peer = static_cast<uint32_t>(position % setting_.peers);
    lane.index = static_cast<uint32_t>(thread + position / setting_.peers * plan.threads);
    const uint64_t offset = plan.shares_slots() ? 0 : position * plan.slots * plan.stride;
    if (own_) lane.own = own_->slots(offset, plan.stride);
    if (target_) lane.target = target_->slots(offset, plan.stride);
    // Whatever --fill put there, a counter and a marker start at 0.
    if (target_ && plan.is_atomic()) std::memset(lane.target.first, 0, plan.size);
    if (target_ && plan.uses_marker()) lane.target.first[plan.size - 1] = std::byte{0};
    lane.qp = verbs::create_qp(
        setting_.pd, {.type = plan.qp_type(),
                      .cq = &completions_->for_qp(position),
                      .srq = srq_.get(),
                      .send_depth = posts ? plan.depth : 1,
                      .receive_depth = plan.receives(setting_.side) ? plan.receive_depth : 1,
                      .inline_bytes = posts ? setting_.inline_bytes : 0});
    if (shared_depth > 0 && lane_count_ > 1) by_number_.emplace_back(lane.qp->qp_num, &lane);
  }
  std::ranges::sort(by_number_);
}

void Station::make_receive_queues(uint32_t shared_depth) {
  const Plan& plan = setting_.plan;
  const bool takes_data = plan.op == Operation::send;
  ReceiveQueue::Shape shape{
      .depth = srq_ ? shared_depth : plan.receive_depth,
      .bytes = takes_data ? plan.size + (plan.is_datagram() ? kDatagramHeader : 0) : 0,
      .keeps_data = takes_data && plan.asked.verify};
  receive_queues_.reserve(lane_count_);
  for (Lane& lane : lanes_) {
    if (!srq_ || receive_queues_.empty()) {
      shape.slots = lane.target;
      receive_queues_.emplace_back(lane.qp.get(), srq_.get(), shape);
      ++shape.lane;
    }
    lane.receives = &receive_queues_.back();
    // An SRQ's slots run on through all the lanes' memory.
    if (srq_ && takes_data) lane.target = lanes_.front().target;
  }
}

uint32_t Station::remote_key() const {
  return target_ && setting_.plan.remote_access() != 0 ? target_->remote_key() : 0;
}

void Station::start_receiving(Lane& lane) {
  if (lane.receives != nullptr && (!srq_ || &lane == &lanes_.front())) lane.receives->post_all();
}

void Station::aim(Lane& lane, const Destination& destination) {
  const Plan& plan = setting_.plan;
  if (!plan.posts(setting_.side)) return;
  lane.sender.emplace(plan, *lane.qp, static_cast<uint32_t>(&lane - lanes_.data()), lane.own,
                      destination, plan.size > 0 && plan.size <= setting_.inline_bytes);
}

Lane& Station::lane_numbered(uint32_t qp_number) {
  return *std::ranges::lower_bound(by_number_, qp_number, {}, [](const auto& entry) {
            return entry.first;
          })->second;
}

void Station::throw_failure(std::span<const ibv_wc> failed) {
  ibv_wc cause = failed.front();
  std::array<ibv_wc, 64> behind{};
  for (; cause.status == IBV_WC_WR_FLUSH_ERR && !failed.empty();
       failed = completions_->poll(behind)) {
    const auto found = std::ranges::find_if(failed, [](const ibv_wc& completion) {
      return completion.status != IBV_WC_SUCCESS && completion.status != IBV_WC_WR_FLUSH_ERR;
    });
    if (found != failed.end()) cause = *found;
  }
  throw Error(verbs::completion_fault(
      cause, WorkId{cause.wr_id}.is_receive() ? "a receive" : request_name(setting_.plan.op)));
}

}  // namespace rdmascope::traffic
