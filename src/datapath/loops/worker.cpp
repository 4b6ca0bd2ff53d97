#include "datapath/loops/worker.h"

#include <algorithm>

#include "datapath/completion_fault.h"
#include "datapath/device_limits.h"

namespace rdmascope::datapath {
namespace {

// What may have to pass before any one completion comes.
double bytes_per_completion(const Workload& work) {
  if (work.mode == Mode::ping_pong) return 2.0 * work.threads * work.largest_size();
  return 1.0 * (work.has_flow_control ? work.depth : work.signal_every) * work.qps * work.size;
}

// The threads take turns, so that together they keep the rate from the first message on.
Pace pace_of(const Workload& work, std::span<const QpState> qps) {
  const double share = static_cast<double>(qps.size()) / work.qps;
  const double lead = 1 - (qps.front().index + 1.0) / work.threads;
  return {share * static_cast<double>(work.asked.rate.value_or(0)), 0, lead};
}

}  // namespace

void PrecisionGoal::judge(Estimate& estimate) {
  const stats::BatchMeans& means = estimate.means;
  if (Duration(means.elapsed_ns()) <= warm_up_limit_ && means.shows_warm_up(wanted_ / 4)) {
    has_found_warm_up_ = is_over_ = true;
    return;
  }
  if (estimate.reached) ++unsure_;
  const bool is_sure = Duration(means.elapsed_ns()) >= shortest_ && means.precision() <= wanted_;
  estimate.reached = is_sure ? means.precision() : std::nullopt;
  if (estimate.reached && --unsure_ == 0) is_over_ = true;
}

std::optional<double> PrecisionGoal::reached() const {
  double widest = 0;
  for (const Estimate& estimate : estimates_) {
    const auto precision =
        estimate.reached && is_over() ? estimate.reached : estimate.means.precision();
    if (!precision) return {};
    widest = std::max(widest, *precision);
  }
  return widest;
}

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
      verifier_(work_.asked.memory, work_.asked.verify ? work_.largest_size() : 0),
      watched_(setting.live),
      paces_{Pace(), pace_of(work_, qps_), pace_of(work_, qps_)} {
  if (work_.checks_later()) unchecked_.reserve(qps_.size() * work_.slots);
  if (watched_ == nullptr) return;
  const uint64_t together = uint64_t{std::max(work_.batch, work_.signal_every)} * qps_.size();
  watched_->expect(
      {.first_gap_ns = nanoseconds(transfer_time_),
       .paced_gap_ns = paces_.back().gap_ns() * (work_.mode == Mode::bandwidth ? together : 1),
       .burst = qps_.size()});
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

void Worker::start_over() {
  paces_.at(static_cast<size_t>(Condition::quiet)) = pace_of(work_, qps_);
}

void Worker::prepare(const Pass& pass) {
  sending_ = receiving_ = {};
  live_ = pass.condition == Condition::warm_up ? nullptr : watched_;
  goal_ = pass.condition == Condition::warm_up ? nullptr : pursued_;
  pace_ = paces_.at(static_cast<size_t>(pass.condition));
  waiter_.progressed();
  for (QpState& qp : qps_) {
    const uint64_t share = pass.share(qp.index, work_.qps);
    qp.completed = qp.arrived = qp.finished_at = 0;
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
    if (const uint64_t number = qp.next_own + slot;
        work_.posts(side_) && !work_.message(side_, number).fetches()) {
      const auto bytes = own_bytes(qp, number, slot);
      if (work_.asked.verify) verifier_.fill(bytes, own_message(qp, number));
      if (work_.uses_marker()) bytes.back() = std::byte{marker_of(number)};
    }
    if (!work_.is_target(side_)) continue;
    const uint64_t number = qp.next_peers + slot;
    const Message message = work_.message(other(side_), number);
    const auto bytes = target_bytes(qp, number, slot);
    if (message.op == Operation::read) verifier_.fill(bytes, own_message(qp, number));
    if (message.is_atomic() && work_.spreads_atomics()) {
      // As if it were the one word that all the earlier ones had counted up.
      work_.asked.memory.copy(memory::CopyDirection::into_buffer, bytes.data(), &number,
                              sizeof number);
    }
    if (work_.uses_marker()) bytes.back() = std::byte{0};
  }
}

void Worker::conclude(const PassState& state) {
  paces_.at(static_cast<size_t>(state.pass().condition)) = pace_;
  const bool checks = work_.asked.verify && work_.is_slotted();
  check_unchecked();
  for (QpState& qp : qps_) {
    if (checks && work_.posts(side_) && work_.has_any(kFetches)) check_own_slots(qp);
    qp.next_own += qp.completed;
    if (!work_.leads(other(side_))) continue;
    const uint64_t sent_by_peer = state.expected(qp.index, qp.peer);
    if (checks && (work_.mix || !work_.uses_receives())) check_target_slots(qp, sent_by_peer);
    qp.next_peers += sent_by_peer;
    // A reply bears the number of its question.
    if (!work_.leads(side_)) qp.next_own = qp.next_peers;
  }
}

void Worker::check_own_slots(const QpState& qp) {
  for (uint64_t slot = 0; slot < qp.completed; ++slot) {
    stop_.check();
    const MessageId id = peers_message(qp, qp.next_own + slot);
    const Message message = work_.message(side_, id.number);
    const auto bytes = own_bytes(qp, id.number, slot);
    if (message.is_atomic()) {
      verifier_.check_fetched(bytes.data(), id);
    } else if (message.fetches()) {
      verifier_.check(bytes, id);
    }
  }
}

void Worker::check_target_slots(const QpState& qp, uint64_t count) {
  if (work_.is_atomic() && !work_.spreads_atomics())
    return verifier_.check_final(qp.target.first, peers_message(qp, qp.next_peers + count));
  for (uint64_t slot = 0; slot < count; ++slot) {
    stop_.check();
    const MessageId id = peers_message(qp, qp.next_peers + slot);
    const Message message = work_.message(other(side_), id.number);
    const auto bytes = target_bytes(qp, id.number, slot);
    if (message.is_atomic()) {
      verifier_.check_final(bytes.data(), peers_message(qp, id.number + 1));
    } else if (work_.uses_marker()) {
      verifier_.check_marked(bytes, read_marker(&bytes.back()), marker_of(id.number), id);
    } else if (message.op == Operation::write) {
      verifier_.check(bytes, id);
    }
  }
}

// `slot` is the one that a WRITE has used.
void Worker::check_received(const QpState& qp, const ibv_wc& completion, uint64_t number,
                            uint64_t slot) {
  const MessageId id = peers_message(qp, number);
  const Message message = work_.message(other(side_), number);
  const uint32_t header = work_.transport.receive_header;
  if (message.op != Operation::send) {
    verifier_.check(target_bytes(qp, number, slot), id);
  } else if (verifier_.check_length(completion.byte_len - header, message.size, id)) {
    verifier_.check({qp.receives->data(WorkId{completion.wr_id}.slot()) + header, message.size},
                    id);
  }
}

void Worker::repost(QpState& qp, const ibv_wc& completion) {
  qp.receives->repost(WorkId{completion.wr_id}.slot());
  if (qp.flow) group_.grant(qp, 1);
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
