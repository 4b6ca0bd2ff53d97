#include "datapath/loops/worker.h"

#include "datapath/completion_fault.h"
#include "datapath/device_limits.h"

namespace rdmascope::datapath {
namespace {

// What may have to pass before any one completion comes.
double bytes_per_completion(const Workload& work) {
  if (work.mode == Mode::ping_pong) return 2.0 * work.threads * work.size;
  return 1.0 * (work.has_flow_control ? work.depth : work.signal_every) * work.qps * work.size;
}

// The threads take turns, so that together they keep the rate from the first message on.
Pace pace_of(const Workload& work, std::span<const QpState> qps) {
  const double share = static_cast<double>(qps.size()) / work.qps;
  const double lead = 1 - (qps.front().index + 1.0) / work.threads;
  return {share * static_cast<double>(work.asked.rate.value_or(0)), 0, lead};
}

}  // namespace

Worker::Worker(const Setting& setting)
    : stop_(setting.group.setting().stop),
      work_(setting.group.setting().work),
      side_(setting.group.setting().side),
      group_(setting.group),
      qps_(group_.qps()),
      waiter_(group_.completions(), stop_, setting.method),
      progress_(setting.progress),
      timeout_(setting.timeout),
      transfer_time_(slow_transfer_time(setting.is_software_device, bytes_per_completion(work_))),
      silence_limit_(std::max(timeout_, transfer_time_)),
      verifier_(work_.asked.memory, work_.asked.verify ? work_.size : 0),
      paces_{Pace(), pace_of(work_, qps_), pace_of(work_, qps_)} {
  if (work_.checks_later()) unchecked_.reserve(qps_.size() * work_.slots);
}

void Worker::read_back() {
  waiter_.progressed();
  for (QpState& qp : qps_) qp.flow->read_back(qp.posted());
  for (size_t awaited = qps_.size(); awaited > 0;) {
    const auto found = poll();
    for (const ibv_wc& completion : found)
      qps_[WorkId{completion.wr_id}.qp_index()].flow->take_answer();
    awaited -= found.size();
    found.empty() ? await("completion") : waiter_.progressed();
  }
}

void Worker::prepare(const Pass& pass) {
  sending_ = receiving_ = {};
  pace_ = paces_.at(static_cast<size_t>(pass.condition));
  waiter_.progressed();
  for (QpState& qp : qps_) {
    const uint64_t share = pass.share(qp.index, work_.qps);
    qp.completed = qp.arrived = 0;
    // In a ping-pong the answer shows that a message has left, so the last needs no signal.
    if (qp.sender) {
      qp.sender->begin(work_.mode == Mode::ping_pong ? SendWindow::kEndless : share, qp.next_own);
    }
    if (work_.is_slotted()) fill_slots(qp, share);
  }
}

void Worker::fill_slots(const QpState& qp, uint64_t count) {
  for (uint64_t slot = 0; slot < count; ++slot) {
    stop_.check();
    if (work_.posts(side_) && !work_.fetches()) {
      const auto bytes = message_at(qp.own.at(slot));
      if (work_.asked.verify) verifier_.fill(bytes, own_message(qp, qp.next_own + slot));
      if (work_.uses_marker()) bytes.back() = std::byte{marker_of(qp.next_own + slot)};
    }
    if (!work_.is_target(side_)) continue;
    const auto bytes = message_at(qp.target.at(slot));
    if (work_.op == Operation::read) verifier_.fill(bytes, own_message(qp, qp.next_peers + slot));
    if (work_.uses_marker()) bytes.back() = std::byte{0};
  }
}

void Worker::conclude(const PassState& state) {
  paces_.at(static_cast<size_t>(state.pass().condition)) = pace_;
  const bool checks = work_.asked.verify && work_.is_slotted();
  check_unchecked();
  for (QpState& qp : qps_) {
    if (checks && work_.posts(side_) && work_.fetches()) check_own_slots(qp);
    qp.next_own += qp.completed;
    if (!work_.leads(other(side_))) continue;
    if (checks && !work_.uses_receives()) check_target_slots(qp, state.expected(qp.index));
    qp.next_peers += state.expected(qp.index);
    // A reply bears the number of its question.
    if (!work_.leads(side_)) qp.next_own = qp.next_peers;
  }
}

void Worker::check_own_slots(const QpState& qp) {
  for (uint64_t slot = 0; slot < qp.completed; ++slot) {
    stop_.check();
    const MessageId message = peers_message(qp, qp.next_own + slot);
    if (work_.is_atomic()) {
      verifier_.check_fetched(qp.own.at(slot), message);
    } else {
      verifier_.check(message_at(qp.own.at(slot)), message);
    }
  }
}

void Worker::check_target_slots(const QpState& qp, uint64_t count) {
  if (work_.is_atomic()) {
    verifier_.check_final(qp.target.first, peers_message(qp, qp.next_peers + count));
  }
  if (work_.fetches()) return;
  for (uint64_t slot = 0; slot < count; ++slot) {
    stop_.check();
    const MessageId message = peers_message(qp, qp.next_peers + slot);
    const auto bytes = message_at(qp.target.at(slot));
    if (work_.uses_marker()) {
      verifier_.check_marked(bytes, read_marker(&bytes.back()), marker_of(message.number), message);
    } else {
      verifier_.check(bytes, message);
    }
  }
}

std::span<std::byte> Worker::received_data(const QpState& qp, const ibv_wc& completion,
                                           uint64_t slot) const {
  if (work_.op != Operation::send) return message_at(qp.target.at(slot));
  return message_at(qp.target.at(WorkId{completion.wr_id}.slot()) + work_.transport.receive_header);
}

void Worker::check_received(const QpState& qp, const ibv_wc& completion, uint64_t number,
                            uint64_t slot) {
  const MessageId message = peers_message(qp, number);
  const uint32_t length = completion.byte_len - work_.transport.receive_header;
  if (work_.op != Operation::send || verifier_.check_length(length, work_.size, message)) {
    verifier_.check(received_data(qp, completion, slot), message);
  }
}

void Worker::repost(QpState& qp, const ibv_wc& completion) {
  qp.receives->repost(WorkId{completion.wr_id}.slot());
  if (qp.flow) qp.flow->grant(1);
}

void Worker::check_and_repost(QpState& qp, const ibv_wc& completion, uint64_t number,
                              uint64_t slot) {
  if (!work_.checks_later()) {
    check_received(qp, completion, number, slot);
    return repost(qp, completion);
  }
  unchecked_.push_back({&qp, completion, number, slot});
  if (++qp.unchecked >= qp.receives->assured() && slot + 1 < work_.slots) check_unchecked();
}

void Worker::check_unchecked() {
  for (const auto& [qp, completion, number, slot] : unchecked_) {
    stop_.check();
    check_received(*qp, completion, number, slot);
    repost(*qp, completion);
    qp->unchecked = 0;
  }
  unchecked_.clear();
}

void Worker::throw_silence(const char* awaited) const {
  throw Error(silence_fault(awaited, silence_limit_));
}

}  // namespace rdmascope::datapath
