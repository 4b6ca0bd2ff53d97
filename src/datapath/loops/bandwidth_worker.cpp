#include "datapath/loops/bandwidth_worker.h"

#include <endian.h>

#include "base/finally.h"

namespace rdmascope::datapath {

Series blank_series(const Workload& work) {
  // It doubles to 125 ms, 1 s and so on.
  constexpr uint64_t kShortestFitted = 1'000'000'000 / 512;
  if (work.asked.interval) return {nanoseconds(*work.asked.interval), 4096};
  return {kShortestFitted, 64};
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

  const Finally keep([&] { close_interval(); });
  const uint64_t start = Clock::now();
  if (busy_qps_ > 0) sending_ = {start, start};
  origin_ = start - state.pass().earlier_ns;
  deadline_ = leads ? deadline_of(state.pass(), start) : UINT64_MAX;
  pace_ = leads ? pace_from(start) : Pace();
  last_check_ = start;
  next_check_ = 0;
  if (pace_) {
    loop<true>();
    return;
  }
  for (QpState& qp : qps_) {
    stop_.check();
    if (qp.sender) qp.sender->fill();
    if (busy_qps_ > 1 && Clock::now() >= deadline_) break;
  }
  loop<false>();
}

template <bool kPaced>
void BandwidthWorker::loop() {
  CompletionQueues& queues = group_.completions();
  const Stop& stop = stop_;
  while (busy_qps_ > 0 || is_receiving_) {
    const auto found = queues.poll(completions_);
    if (!kPaced && found.empty()) {
      idle();
      continue;
    }
    const uint64_t now = Clock::now();
    if (now >= next_check_) [[unlikely]] {
      check_time(now);
    }
    if (!found.empty()) take_all<kPaced>(found, now);
    if constexpr (kPaced) {
      post_due(now);
      if (found.empty()) idle();
    }
    stop.check();
  }
}

// A send queue is filled again as soon as a completion makes room, so no QP is ever searched for.
template <bool kPaced>
void BandwidthWorker::take_all(std::span<const ibv_wc> found, uint64_t now) {
  uint64_t completed = 0;
  uint64_t arrived = 0;
  const bool checks = work_.asked.verify;
  const Finally count([&] { uncounted_ += work_.transport.is_reliable ? completed : arrived; });
  waiter_.progressed();
  for (const ibv_wc& completion : found) {
    require_success(completion, found);
    if (const WorkId id{completion.wr_id}; !id.is_receive()) {
      QpState& qp = qps_[id.qp_index()];
      Sender& sender = *qp.sender;
      sender.window().complete(id.freed());
      qp.completed += id.freed();
      completed += id.freed();
      sending_.end = now;
      if (sender.window().remaining() > 0) {
        if (!kPaced) sender.fill();
      } else if (sender.window().is_done() && --busy_qps_ == 0) {
        finish_sending();
      }
    } else if (QpState& qp = group_.receiver_of(completion); checks) {
      take_checked(qp, completion);
      ++arrived;
    } else {
      ++qp.arrived;
      ++arrived;
      qp.receives->consumed();
    }
  }
  if (arrived > 0) receiving_.cover({now, now});
}

void BandwidthWorker::take_checked(QpState& qp, const ibv_wc& completion) {
  uint64_t slot = qp.arrived;
  if (work_.is_numbered()) {
    slot = static_cast<uint32_t>(be32toh(completion.imm_data) - qp.next_peers);
  }
  // Any other is a straggler from an earlier pass, which has counted it as lost.
  if (slot < work_.slots) {
    check_received(qp, completion, qp.next_peers + slot, slot);
    ++qp.arrived;
  }
  qp.receives->repost(WorkId{completion.wr_id}.slot());
}

void BandwidthWorker::post_due(uint64_t now) {
  for (size_t passed = 0; passed < qps_.size();) {
    Sender& sender = *qps_[turn_].sender;
    const uint32_t count = sender.window().next_batch(work_.batch);
    if (count > 0 && pace_.due(count) > now) return;
    if (++turn_ == qps_.size()) turn_ = 0;
    passed = count > 0 ? 0 : passed + 1;
    if (count == 0) continue;
    sender.post_batch(count);
    pace_.take(count);
  }
}

void BandwidthWorker::check_time(uint64_t now) {
  constexpr uint64_t kLongestGap = 50'000'000;
  close_interval();
  // An end that only receives has been waiting since before the traffic began.
  if (next_check_ == 0 && !work_.leads(side_)) origin_ = now - state_->pass().earlier_ns;
  if (now >= deadline_) cut_short();
  if (is_receiving_ && has_received_all(0ns)) is_receiving_ = false;
  last_check_ = now;
  next_check_ =
      std::min({origin_ + series_.end_of_interval(now - origin_), now + kLongestGap, deadline_});
}

void BandwidthWorker::close_interval() {
  if (state_->pass().condition == Condition::quiet) series_.add(last_check_ - origin_, uncounted_);
  progress_(std::exchange(uncounted_, 0));
}

void BandwidthWorker::cut_short() {
  if (busy_qps_ > 0) sending_.end = deadline_;
  deadline_ = UINT64_MAX;
  for (QpState& qp : qps_) {
    if (qp.sender->window().is_done()) continue;
    if (qp.sender->window().remaining() > 0) qp.sender->window().cut_short();
    qp.sender->fill();
    if (qp.sender->window().is_done() && --busy_qps_ == 0) finish_sending();
  }
}

void BandwidthWorker::finish_sending() {
  deadline_ = UINT64_MAX;
  state_->finish_sending();
}

void BandwidthWorker::idle() {
  const bool is_paced = pace_ && busy_qps_ > 0;
  const uint32_t next = is_paced ? qps_[turn_].sender->window().next_batch(work_.batch) : 0;
  const Duration silence =
      waiter_.idle(next > 0 ? std::min(pace_.due(next), deadline_) : UINT64_MAX);
  if (silence == 0ns) return;
  if (is_receiving_ && has_received_all(silence)) is_receiving_ = false;
  if (busy_qps_ == 0) return;
  const auto awaits = [](const QpState& qp) { return qp.sender->window().awaits_completion(); };
  if (is_paced && std::ranges::none_of(qps_, awaits)) {
    waiter_.progressed();
  } else if (silence > silence_limit_) {
    throw_silence("completion");
  }
}

bool BandwidthWorker::has_received_all(Duration silence) {
  // How long a message may trail the word that it was sent, before it counts as lost.
  const Duration longest_delay = silence_limit_ - timeout_ + 250ms;
  const bool peer_has_finished = state_->peer_has_finished();
  if (std::ranges::all_of(
          qps_, [&](const QpState& qp) { return qp.arrived >= state_->expected(qp.index); })) {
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
  if (peer_has_finished) return silence > longest_delay;
  // Nothing tells an unreliable sender that its messages vanish, so the receiver must.
  const Duration gap(pace_from(0).due(work_.batch));
  const bool more_must_come = state_->pass().duration > 0ns || receiving_.end == 0;
  if (more_must_come && silence > silence_limit_ + gap) throw_silence("message");
  return false;
}

}  // namespace rdmascope::datapath
