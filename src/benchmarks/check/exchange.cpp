#include "benchmarks/check/exchange.h"

#include <algorithm>
#include <array>

#include "base/units.h"
#include "traffic/plan.h"
#include "traffic/protocol.h"
#include "traffic/queues/work_id.h"
#include "verbs/completion_fault.h"
#include "verbs/queue_pair.h"

namespace rdmascope::traffic {
namespace {

// The messages that a connection has in flight each way.
uint32_t window_for(const Exchange::Shape& shape) {
  constexpr uint64_t kBudget = 16 * kMiB;
  constexpr uint64_t kWidest = 32;
  const uint64_t fitting = kBudget / std::max<uint64_t>(shape.connections * shape.size, 1);
  return static_cast<uint32_t>(std::clamp<uint64_t>(std::min(fitting, shape.messages), 1, kWidest));
}

uint64_t region_bytes(const Exchange::Shape& shape) {
  return uint64_t{shape.size} * (shape.verifies ? shape.connections * window_for(shape) : 1);
}

}  // namespace

Exchange::Exchange(const Shape& shape, const Stop& stop)
    : shape_(shape), stop_(stop), window_(window_for(shape)), talks_(shape.connections) {
  for (size_t slot = 0; slot < talks_.size(); ++slot) {
    talks_[slot].index = static_cast<uint32_t>(slot);
  }
}

uint64_t Exchange::memory_bytes(const Shape& shape) { return 2 * region_bytes(shape); }

void Exchange::prepare(ibv_context& device) {
  if (completions_) return;
  ibv_device_attr limits{};
  verbs::require(ibv_query_device(&device, &limits), "read the device's limits",
                 "ibv_query_device");
  const auto deepest = static_cast<uint64_t>(std::min(limits.max_qp_wr, limits.max_cqe / 2));
  receive_depth_ = shape_.verifies
                       ? window_
                       : static_cast<uint32_t>(std::clamp<uint64_t>(shape_.messages, 1, deepest));
  host::require_memory(region_bytes(shape_), 2, {});
  if (!pd_) pd_ = verbs::allocate_pd(device);
  outgoing_.emplace(*pd_, region_bytes(shape_), 0, stop_);
  incoming_.emplace(*pd_, region_bytes(shape_), IBV_ACCESS_LOCAL_WRITE, stop_);
  completions_.emplace(
      device, limits.max_cqe,
      verbs::CompletionQueues::Demand{
          .qps = talks_.size(), .entries_per_qp = window_ + receive_depth_, .sleeps = true});
}

ibv_qp* Exchange::create(size_t slot, rdma_cm_id& id) {
  if (id.verbs != context()) {
    throw Error({.message = "a connection came through a second device",
                 .cause = "all of them must use the same one",
                 .remedy = "bind to one address"});
  }
  ibv_cq* cq = &completions_->for_qp(slot);
  ibv_qp_init_attr attributes{.send_cq = cq,
                              .recv_cq = cq,
                              .cap = {.max_send_wr = window_,
                                      .max_recv_wr = receive_depth_,
                                      .max_send_sge = 1,
                                      .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC};
  return talks_[slot].qp = ibv_create_qp(pd_.get(), &attributes);
}

int Exchange::destroy(size_t slot, ibv_qp& qp) {
  const int returned = ibv_destroy_qp(&qp);
  if (returned != 0) return returned;
  talks_[slot].qp = nullptr;
  end(talks_[slot]);
  return 0;
}

Slots Exchange::slots_of(const Region& region, size_t slot) const {
  if (!shape_.verifies) return region.slots(0, 0);
  return region.slots(uint64_t{shape_.size} * window_ * slot, shape_.size);
}

void Exchange::initialised(size_t slot, ibv_qp& qp) {
  if (shape_.messages == 0) return;
  talks_[slot]
      .receives
      .emplace(&qp, nullptr,
               ReceiveQueue::Shape{.lane = static_cast<uint32_t>(slot),
                                   .depth = receive_depth_,
                                   .bytes = shape_.size,
                                   .slots = slots_of(*incoming_, slot),
                                   .keeps_data = shape_.verifies})
      .post_all();
}

std::string_view Exchange::private_data(size_t slot) {
  private_data_ = shape_.verifies ? encode_index(talks_[slot].index) : "";
  return private_data_;
}

void Exchange::heard(size_t slot, const cm::Event& event) {
  if (shape_.side == Side::client || !shape_.verifies) return;
  const uint32_t index = decode_index(event.private_data());
  if (index >= talks_.size()) throw protocol_error("a request names no connection of this run");
  talks_[slot].index = index;
}

void Exchange::keep_only(std::string_view is_up) {
  for (Talk& talk : talks_) talk.is_left_out = is_up.at(talk.index) != '1';
}

void Exchange::run(bool sends_first, Duration timeout, const std::function<void()>& while_idle) {
  sends_first_ = sends_first;
  for (size_t slot = 0; slot < talks_.size(); ++slot) {
    Talk& talk = talks_[slot];
    if (talk.is_left_out || talk.qp == nullptr || !verbs::is_ready_to_send(*talk.qp)) continue;
    stop_.check();
    talk.is_running = true;
    ++running_;
    send_more(talk, slot);
  }
  std::array<ibv_wc, 32> completions{};
  for (Deadline silence = Deadline::after(timeout); running_ > 0;) {
    stop_.check();
    const auto found = completions_->poll(completions);
    for (const ibv_wc& completion : found) take(completion);
    if (!found.empty()) {
      silence = Deadline::after(timeout);
      continue;
    }
    if (silence.expired()) throw Error(verbs::silence_fault("message or completion", timeout));
    completions_->sleep(Deadline::after(100ms), stop_);
    if (while_idle) while_idle();
  }
}

void Exchange::take(const ibv_wc& completion) {
  const WorkId id{completion.wr_id};
  Talk& talk = talks_[id.lane()];
  if (!talk.is_running) return;
  if (completion.status != IBV_WC_SUCCESS) {
    Fault fault = verbs::completion_fault(completion, id.is_receive() ? "a receive" : "a SEND");
    fault.step = "exchange";
    failures_.add_error(std::move(fault));
    end(talk);
    return;
  }
  if (id.is_receive()) {
    receive(talk, id.lane(), completion);
  } else {
    ++talk.completed;
  }
  send_more(talk, id.lane());
}

void Exchange::receive(Talk& talk, size_t slot, const ibv_wc& completion) {
  const uint32_t place = WorkId{completion.wr_id}.slot();
  const MessageId message{other(shape_.side), shape_.first_index + talk.index, talk.received++};
  ++received_;
  const bool is_intact =
      verifier_.check_length(completion.byte_len, shape_.size, message) &&
      (!shape_.verifies ||
       verifier_.check({slots_of(*incoming_, slot).at(place), shape_.size}, message));
  if (!is_intact) talk.is_damaged = true;
  if (talk.received + receive_depth_ <= shape_.messages) talk.receives->repost(place);
}

void Exchange::send_more(Talk& talk, size_t slot) {
  const Slots slots = slots_of(*outgoing_, slot);
  const uint64_t due = std::min(shape_.messages, sends_first_ ? shape_.messages : talk.received);
  for (; talk.posted < due && talk.posted - talk.completed < window_; ++talk.posted) {
    const uint64_t place = talk.posted % window_;
    if (shape_.verifies) {
      fill_pattern({slots.at(place), shape_.size},
                   {shape_.side, shape_.first_index + talk.index, talk.posted});
    }
    ibv_sge range{slots.address(place), shape_.size, slots.key};
    ibv_send_wr request{.wr_id = WorkId::for_send(static_cast<uint32_t>(slot), 1),
                        .sg_list = &range,
                        .num_sge = shape_.size > 0 ? 1 : 0,
                        .opcode = IBV_WR_SEND,
                        .send_flags = IBV_SEND_SIGNALED};
    ibv_send_wr* refused = nullptr;
    verbs::require(ibv_post_send(talk.qp, &request, &refused), "post a SEND", "ibv_post_send");
  }
  if (talk.completed == shape_.messages && talk.received >= shape_.messages) {
    talk.is_done = true;
    end(talk);
  }
}

void Exchange::end(Talk& talk) {
  if (std::exchange(talk.is_running, false)) --running_;
}

std::vector<bool> Exchange::passed() const {
  std::vector<bool> passed(talks_.size());
  for (const Talk& talk : talks_) {
    if (talk.is_done && !talk.is_damaged) passed[talk.index] = true;
  }
  return passed;
}

}  // namespace rdmascope::traffic
