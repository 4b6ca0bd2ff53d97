#include "datapath/loops/bandwidth_worker.h"

#include <endian.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/clock.h"
#include "base/units.h"

namespace rdmascope::datapath {
namespace {

// Under --precision each poll is one observation, so it takes only a few messages.
size_t fine_poll_of(const Workload& work) {
  const auto messages = std::min<uint64_t>(16, 256 * kKiB / std::max(work.size, 1U));
  return std::max<uint64_t>(messages / work.signal_every, 1);
}

}  // namespace

void Series::add(uint64_t from, uint64_t to, uint64_t count) {
  if (count == 0) return;
  while (to / interval_ >= counts_.size()) coarsen();
  uint64_t placed = 0;
  for (uint64_t end = end_of_interval(from); from < end && end < to; end += interval_) {
    const auto by_then = static_cast<uint64_t>(Uint128{count} * (end - from) / (to - from));
    counts_[end / interval_ - 1] += by_then - std::exchange(placed, by_then);
  }
  counts_[to / interval_] += count - placed;
}

void Series::coarsen() {
  const size_t half = counts_.size() / 2;
  for (size_t index = 0; index < half; ++index) {
    counts_[index] = counts_[2 * index] + counts_[2 * index + 1];
  }
  std::fill_n(counts_.rbegin(), half, 0);
  interval_ *= 2;
}

void Series::add_all(uint64_t interval, const std::vector<uint64_t>& counts) {
  while (interval_ <= interval / 2) coarsen();
  for (size_t index = 0; index < counts.size(); ++index) {
    add(index * interval, index * interval, counts[index]);
  }
}

void Series::merge(const Series& other) { add_all(other.interval_, other.counts_); }

void Series::merge(const result::MessageSeries& described) {
  add_all(described.interval_ns, described.messages);
}

result::MessageSeries Series::describe(uint64_t elapsed_ns, uint64_t fewest) const {
  Series whole = *this;
  const uint64_t total = std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
  const uint64_t most =
      std::clamp<uint64_t>(fewest > 0 ? total / fewest : UINT64_MAX, 1, counts_.size());
  while (elapsed_ns / whole.interval_ >= most) whole.coarsen();
  std::vector<uint64_t>& counts = whole.counts_;
  const auto last =
      static_cast<ptrdiff_t>((std::max<uint64_t>(elapsed_ns, 1) - 1) / whole.interval_);
  counts[static_cast<size_t>(last)] =
      std::accumulate(counts.begin() + last, counts.end(), uint64_t{0});
  counts.resize(static_cast<size_t>(last) + 1);
  return {whole.interval_, counts};
}

Series blank_series(const Workload& work) {
  // It doubles to 125 ms, 1 s and so on.
  constexpr uint64_t kShortestFitted = 1'000'000'000 / 512;
  if (work.asked.interval) return {nanoseconds(*work.asked.interval), 4096};
  return {kShortestFitted, 64};
}

uint64_t fewest_in_an_interval(const Workload& work) {
  if (work.asked.interval) return 0;
  // QPs that share a link tend to complete together.
  return work.qps == 1 ? 20 : 10 * uint64_t{work.qps} * work.signal_every;
}

void BandwidthWorker::run(PassState& state) {
  state_ = &state;
  is_receiving_ = work_.receives(side_);
  heard_peer_ = false;
  const bool leads = work_.leads(side_);
  if (!leads && !is_receiving_) return;
  busy_qps_ = static_cast<size_t>(std::ranges::count_if(
      qps_, [](const QpState& qp) { return qp.sender && !qp.sender->window().is_done(); }));
  if (leads && busy_qps_ == 0) finish_sending();

  const Finally keep([&] { add_to_series(); });
  const uint64_t start = Clock::now();
  if (busy_qps_ > 0) sending_ = {start, start};
  // The first message is on its way for some time before it arrives.
  receiving_.start = counted_until_ = last_counted_ = start;
  origin_ = start - state.pass().earlier_ns;
  deadline_ = busy_qps_ > 0 ? deadline_of(state.pass(), start) : UINT64_MAX;
  resume_pace(state.pass(), start);
  next_check_ = next_boundary_ = 0;
  if (live_ != nullptr) live_->begin_pass(start);
  filling_ = work_.is_slotted() ? 0 : uint64_t{work_.depth} * qps_.size();
  is_paced_ = leads && pace_;
  is_gated_ = is_paced_ || work_.needs_credits();
  if (is_gated_) {
    loop<true, true>();
    return;
  }
  for (QpState& qp : qps_) {
    stop_.check();
    if (qp.sender) qp.sender->fill();
    if (busy_qps_ > 1 && Clock::now() >= deadline_) break;
  }
  live_ != nullptr || goal_ != nullptr ? loop<false, true>() : loop<false, false>();
}

// Flattened, or a large unit would leave its small functions as calls. What is rare stays outside.
template <bool kGated, bool kMayBeWatched>
[[gnu::flatten]] void BandwidthWorker::loop() {
  CompletionQueues& queues = group_.completions();
  const Stop& stop = stop_;
  const auto room =
      std::span(completions_)
          .first(kMayBeWatched && goal_ != nullptr ? fine_poll_of(work_) : completions_.size());
  while (busy_qps_ > 0 || is_receiving_) {
    const auto found = queues.poll(room);
    if (!kGated && found.empty()) {
      idle();
      continue;
    }
    const uint64_t now = Clock::now();
    if (now >= next_check_) [[unlikely]] {
      check_time(now);
    }
    if (!found.empty()) take_all<kGated, kMayBeWatched>(found, now);
    if constexpr (kGated) {
      if (busy_qps_ > 0) post_due(now);
      if (found.empty()) idle();
    }
    stop.check();
  }
}

// A send queue is filled again as soon as a completion makes room, so no QP is ever searched for.
template <bool kGated, bool kMayBeWatched>
void BandwidthWorker::take_all(std::span<const ibv_wc> found, uint64_t now) {
  uint64_t completed = 0;
  uint64_t arrived = 0;
  const bool checks = work_.asked.verify;
  const Finally count([&] {
    const uint64_t counted = work_.transport.is_reliable ? completed : arrived;
    uncounted_ += counted;
    if (kMayBeWatched && counted > 0) watch(counted, now);
  });
  waiter_.progressed();
  for (const ibv_wc *next = found.data(), *end = next + found.size(); next != end;) {
    const ibv_wc& completion = *next++;
    require_success(completion, found);
    const WorkId id{completion.wr_id};
    // Completions of one QP tend to come together, and are then taken as one.
    const auto count_alike = [&] {
      while (next != end && next->wr_id == id.value && next->status == IBV_WC_SUCCESS) ++next;
      return static_cast<uint32_t>(next - &completion);
    };
    if (!id.is_receive()) {
      QpState& qp = qps_[id.qp_index()];
      Sender& sender = *qp.sender;
      const uint32_t freed = id.freed() * (kGated ? 1 : count_alike());
      sender.window().complete(freed);
      qp.completed += freed;
      completed += freed;
      sending_.end = now;
      if (!kGated && sender.window().remaining() > 0) {
        sender.fill();
        continue;
      }
      if (id.is_beside_window()) qp.flow->take_answer();
      if (sender.window().is_done()) finish_qp(qp);
    } else if (checks) {
      take_checked(group_.receiver_of(completion), completion);
      ++arrived;
    } else {
      QpState& qp = group_.receiver_of(completion);
      const uint32_t count = group_.knows_receivers_by_id() ? count_alike() : 1;
      qp.arrived += count;
      arrived += count;
      qp.receives->consumed(count);
      if (kGated && qp.flow) group_.grant(qp, count);
    }
  }
  if (arrived > 0) receiving_.end = now;
}

[[gnu::noinline]] void BandwidthWorker::watch(uint64_t counted, uint64_t now) {
  if (live_ != nullptr) live_->count(counted, now);
  if (goal_ == nullptr || deadline_ == UINT64_MAX) return;
  const uint64_t gap = now - std::exchange(last_counted_, now);
  // The first messages also wait for the queues to fill, which the last ones make up for.
  if (filling_ > 0) {
    filling_ -= std::min(filling_, counted);
    return;
  }
  if (!goal_->add(place_in_goal_, gap, counted)) return;
  deadline_ = now;
  next_check_ = next_boundary_ = 0;
}

[[gnu::noinline]] void BandwidthWorker::take_checked(QpState& qp, const ibv_wc& completion) {
  uint64_t slot = qp.arrived;
  if (work_.is_numbered()) {
    slot = static_cast<uint32_t>(be32toh(completion.imm_data) - qp.next_peers);
  } else if (const std::optional<Mix>& mix = work_.mix) {
    slot = mix->taker_of(mix->receives_before(qp.next_peers) + qp.arrived) - qp.next_peers;
  }
  // Any other is a straggler from an earlier pass, which has counted it as lost.
  if (slot >= work_.slots) return repost(qp, completion);
  check_and_repost(qp, completion, qp.next_peers + slot, slot);
  ++qp.arrived;
}

void BandwidthWorker::post_due(uint64_t now) {
  for (size_t passed = 0; passed < qps_.size();) {
    QpState& qp = qps_[turn_];
    uint32_t count = qp.sender->window().next_batch(work_.batch);
    if (count > 0 && is_paced_ && pace_.due(count) > now) return;
    if (count > 0 && work_.needs_credits()) count = within_credit(qp, count, now);
    if (++turn_ == qps_.size()) turn_ = 0;
    passed = count > 0 ? 0 : passed + 1;
    if (count == 0) continue;
    qp.sender->post_batch(count);
    pace_.take(count);
  }
}

uint32_t BandwidthWorker::within_credit(QpState& qp, uint32_t wanted, uint64_t now) const {
  const uint32_t count = qp.flow->spend(wanted, qp.posted(), now);
  // A peer's device answers even when its program has stopped taking messages.
  if (count == 0 && qp.flow->starved_for(now) > silence_limit_) throw_silence("credit");
  return count;
}

// The first messages after a boundary may have taken several intervals, or ended a stall. So they
// go into the series by themselves.
[[gnu::noinline]] void BandwidthWorker::check_time(uint64_t now) {
  constexpr uint64_t kLongestGap = 50'000'000;
  if (add_to_series()) next_check_ = next_boundary_;
  if (now < next_boundary_) return;
  if (busy_qps_ > 0 && state_->is_over()) deadline_ = now;
  if (now >= deadline_) cut_short();
  if (is_receiving_ && has_received_all(0ns)) is_receiving_ = false;
  next_check_ = 0;
  next_boundary_ =
      std::min({origin_ + series_.end_of_interval(now - origin_), now + kLongestGap, deadline_});
}

// False if there was nothing to add.
bool BandwidthWorker::add_to_series() {
  if (uncounted_ == 0) return false;
  const uint64_t last = work_.transport.is_reliable ? sending_.end : receiving_.end;
  const uint64_t from = std::exchange(counted_until_, std::max(last, counted_until_));
  if (state_->pass().condition == Condition::quiet) {
    series_.add(from - origin_, counted_until_ - origin_, uncounted_);
  }
  progress_(std::exchange(uncounted_, 0));
  return true;
}

void BandwidthWorker::cut_short() {
  // What is due by the end goes out, even where it makes no whole batch.
  if (is_paced_) post_due(deadline_);
  const uint64_t last_batch =
      is_paced_ ? std::min<uint64_t>(pace_.due_by(deadline_), work_.batch) : 0;
  is_paced_ = false;
  sending_.end = std::max(sending_.end, std::exchange(deadline_, UINT64_MAX));
  for (QpState& qp : qps_) {
    SendWindow& window = qp.sender->window();
    if (window.remaining() == 0) continue;
    window.cut_short(&qp == &qps_[turn_] ? last_batch : 0);
    if (!is_gated_) qp.sender->fill();
    if (window.is_done()) finish_qp(qp);
  }
}

// All its messages have completed.
[[gnu::noinline]] void BandwidthWorker::finish_qp(QpState& qp) {
  if (qp.flow && !qp.flow->confirm(qp.posted())) return;
  qp.finished_at = sending_.end;
  if (--busy_qps_ == 0) finish_sending();
}

void BandwidthWorker::finish_sending() {
  deadline_ = UINT64_MAX;
  state_->finish_sending();
}

[[gnu::noinline]] void BandwidthWorker::idle() {
  const bool is_paced = is_paced_ && busy_qps_ > 0;
  const uint32_t next = is_paced ? qps_[turn_].sender->window().next_batch(work_.batch) : 0;
  const Duration silence =
      waiter_.idle(next > 0 ? std::min(pace_.due(next), deadline_) : UINT64_MAX);
  if (silence == 0ns) return;
  if (is_receiving_ && has_received_all(silence)) is_receiving_ = false;
  if (busy_qps_ == 0) return;
  if (is_paced && std::ranges::none_of(qps_, &QpState::awaits_completion)) {
    waiter_.progressed();
  } else if (silence > silence_limit_) {
    throw_silence("completion");
  }
}

// How long a message may trail the word that it was sent, before it counts as lost. On a slow link
// the messages queue up, and come as far apart as those before them.
Duration BandwidthWorker::longest_delay() const {
  uint64_t arrived = 0;
  for (const QpState& qp : qps_) arrived += qp.arrived;
  const Duration round(receiving_.length() / std::max<uint64_t>(arrived, 1) * qps_.size());
  return std::min(silence_limit_, 250ms + 4 * (arrived > 0 ? round : transfer_time_));
}

uint64_t BandwidthWorker::receives_due(const QpState& qp) const {
  const uint64_t messages = state_->expected(qp.index, qp.peer);
  if (!work_.mix || messages == SendWindow::kEndless) return messages;
  return work_.mix->receives_before(qp.next_peers + messages) -
         work_.mix->receives_before(qp.next_peers);
}

bool BandwidthWorker::has_received_all(Duration silence) {
  const bool peer_has_finished = state_->peer_has_finished();
  if (state_->is_over() || std::ranges::all_of(qps_, [&](const QpState& qp) {
        return qp.arrived >= receives_due(qp);
      })) {
    return true;
  }
  if (peer_has_finished && !std::exchange(heard_peer_, true)) {
    waiter_.progressed();
    return false;
  }
  if (work_.transport.is_reliable) {
    if (peer_has_finished && silence > silence_limit_) throw_silence("message");
    return false;
  }
  if (peer_has_finished) return silence > longest_delay();
  // Nothing tells an unreliable sender that its messages vanish, so the receiver must.
  const Duration gap(pace_.gap_ns() * work_.batch);
  const bool more_must_come = state_->pass().duration > 0ns || receiving_.end == 0;
  if (more_must_come && silence > silence_limit_ + gap) throw_silence("message");
  return false;
}

}  // namespace rdmascope::datapath
