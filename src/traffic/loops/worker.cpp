#include "traffic/loops/worker.h"

#include "traffic/device_limits.h"
#include "verbs/completion_fault.h"

namespace rdmascope::traffic {
namespace {

// What may have to pass before any one completion comes.
double bytes_per_completion(const Plan& plan) {
  return plan.mode == Mode::ping_pong ? 2.0 * plan.threads * plan.size
                                      : 1.0 * plan.signal_every * plan.qps * plan.size;
}

}  // namespace

Worker::Worker(const Setting& setting)
    : session_(setting.session),
      plan_(setting.plan),
      side_(session_.side()),
      station_(setting.station),
      lanes_(station_.lanes()),
      waiter_(station_.completions(), session_.stop(), setting.manner),
      patience_(patience_for(session_, bytes_per_completion(plan_))) {}

void Worker::prepare(const Pass& pass) {
  sending_ = receiving_ = {};
  rate_ = pass.condition == Condition::warm_up ? 0 : plan_.asked.rate.value_or(0);
  waiter_.progressed();
  for (Lane& lane : lanes_) {
    const uint64_t share = pass.share(lane.index, plan_.qps);
    lane.completed = lane.arrived = 0;
    // In a ping-pong the answer shows that a message has left, so the last needs no signal.
    if (lane.sender) {
      lane.sender->begin(plan_.mode == Mode::ping_pong ? SendWindow::kEndless : share,
                         lane.next_own);
    }
    if (plan_.is_slotted()) fill_slots(lane, share);
  }
}

void Worker::fill_slots(const Lane& lane, uint64_t count) {
  for (uint64_t slot = 0; slot < count; ++slot) {
    session_.stop().check();
    if (plan_.posts(side_) && !plan_.fetches()) {
      const auto bytes = message_at(lane.own.at(slot));
      if (plan_.asked.verify) fill_pattern(bytes, own_message(lane, lane.next_own + slot));
      if (plan_.uses_marker()) bytes.back() = std::byte{marker_of(lane.next_own + slot)};
    }
    if (!plan_.is_target(side_)) continue;
    const auto bytes = message_at(lane.target.at(slot));
    if (plan_.op == Operation::read) fill_pattern(bytes, own_message(lane, lane.next_peers + slot));
    if (plan_.uses_marker()) bytes.back() = std::byte{0};
  }
}

void Worker::conclude(const PassState& state) {
  const bool checks = plan_.asked.verify && plan_.is_slotted();
  for (Lane& lane : lanes_) {
    if (checks && plan_.posts(side_) && plan_.fetches()) check_own_slots(lane);
    lane.next_own += lane.completed;
    if (!plan_.leads(other(side_))) continue;
    if (checks && !plan_.uses_receives()) check_target_slots(lane, state.expected(lane));
    lane.next_peers += state.expected(lane);
  }
}

void Worker::check_own_slots(const Lane& lane) {
  for (uint64_t slot = 0; slot < lane.completed; ++slot) {
    session_.stop().check();
    const MessageId message = peers_message(lane, lane.next_own + slot);
    if (plan_.is_atomic()) {
      verifier_.check_fetched(lane.own.at(slot), message);
    } else {
      verifier_.check(message_at(lane.own.at(slot)), message);
    }
  }
}

void Worker::check_target_slots(const Lane& lane, uint64_t count) {
  if (plan_.is_atomic()) {
    verifier_.check_final(lane.target.first, peers_message(lane, lane.next_peers + count));
  }
  if (plan_.fetches()) return;
  for (uint64_t slot = 0; slot < count; ++slot) {
    session_.stop().check();
    const MessageId message = peers_message(lane, lane.next_peers + slot);
    const auto bytes = message_at(lane.target.at(slot));
    if (plan_.uses_marker()) {
      verifier_.check_marked(bytes, read_marker(&bytes.back()), marker_of(message.number), message);
    } else {
      verifier_.check(bytes, message);
    }
  }
}

std::span<std::byte> Worker::received_data(const Lane& lane, const ibv_wc& completion,
                                           uint64_t slot) const {
  if (plan_.op != Operation::send) return message_at(lane.target.at(slot));
  return message_at(lane.target.at(WorkId{completion.wr_id}.slot()) +
                    (plan_.is_datagram() ? kDatagramHeader : 0));
}

void Worker::check_received(const Lane& lane, const ibv_wc& completion, uint64_t number,
                            uint64_t slot) {
  const MessageId message = peers_message(lane, number);
  const uint32_t length = completion.byte_len - (plan_.is_datagram() ? kDatagramHeader : 0);
  if (plan_.op != Operation::send || verifier_.check_length(length, plan_.size, message)) {
    verifier_.check(received_data(lane, completion, slot), message);
  }
}

void Worker::throw_silence(const char* awaited) const {
  throw Error(verbs::silence_fault(awaited, patience_));
}

Pace Worker::pace_from(uint64_t start) const {
  return {static_cast<double>(rate_ * lanes_.size()) / plan_.qps, start};
}

}  // namespace rdmascope::traffic
