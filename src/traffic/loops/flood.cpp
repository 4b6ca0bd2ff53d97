#include "traffic/loops/flood.h"

#include <endian.h>

#include "base/finally.h"

namespace rdmascope::traffic {

Series blank_series(const Plan& plan) {
  // It doubles to 125 ms, 1 s and so on.
  constexpr uint64_t kShortestFitted = 1'000'000'000 / 512;
  if (plan.asked.interval) return {nanoseconds(*plan.asked.interval), 4096};
  return {kShortestFitted, 64};
}

void Flood::run(PassState& state) {
  state_ = &state;
  is_receiving_ = plan_.receives(side_);
  heard_peer_ = false;
  const bool leads = plan_.leads(side_);
  if (!leads && !is_receiving_) return;
  busy_lanes_ = static_cast<size_t>(std::ranges::count_if(
      lanes_, [](const Lane& lane) { return lane.sender && !lane.sender->window().is_done(); }));
  if (leads && busy_lanes_ == 0) finish_sending();

  const Finally keep([&] { close_interval(); });
  const uint64_t start = Clock::now();
  if (busy_lanes_ > 0) sending_ = {start, start};
  origin_ = start - state.pass().earlier_ns;
  deadline_ = leads ? deadline_of(state.pass(), start) : UINT64_MAX;
  pace_ = leads ? pace_from(start) : Pace();
  books_kept_ = start;
  books_due_ = 0;
  if (pace_) {
    loop<true>();
    return;
  }
  for (Lane& lane : lanes_) {
    session_.stop().check();
    if (lane.sender) lane.sender->fill();
    if (busy_lanes_ > 1 && Clock::now() >= deadline_) break;
  }
  loop<false>();
}

template <bool kPaced>
void Flood::loop() {
  verbs::CompletionQueues& queues = station_.completions();
  const Stop& stop = session_.stop();
  while (busy_lanes_ > 0 || is_receiving_) {
    const auto found = queues.poll(completions_);
    if (!kPaced && found.empty()) {
      idle();
      continue;
    }
    const uint64_t now = Clock::now();
    if (now >= books_due_) [[unlikely]] {
      keep_books(now);
    }
    if (!found.empty()) take_all<kPaced>(found, now);
    if constexpr (kPaced) {
      post_due(now);
      if (found.empty()) idle();
    }
    stop.check();
  }
}

// A send queue is filled again as soon as a completion makes room, so no lane is ever searched for.
template <bool kPaced>
void Flood::take_all(std::span<const ibv_wc> found, uint64_t now) {
  uint64_t completed = 0;
  uint64_t arrived = 0;
  const bool checks = plan_.asked.verify;
  const Finally count([&] { uncounted_ += plan_.is_reliable() ? completed : arrived; });
  waiter_.progressed();
  for (const ibv_wc& completion : found) {
    require_success(completion, found);
    if (const WorkId id{completion.wr_id}; !id.is_receive()) {
      Lane& lane = lanes_[id.lane()];
      Sender& sender = *lane.sender;
      sender.window().complete(id.freed());
      lane.completed += id.freed();
      completed += id.freed();
      sending_.end = now;
      if (sender.window().remaining() > 0) {
        if (!kPaced) sender.fill();
      } else if (sender.window().is_done() && --busy_lanes_ == 0) {
        finish_sending();
      }
    } else if (Lane& lane = station_.receiver_of(completion); checks) {
      take_checked(lane, completion);
      ++arrived;
    } else {
      ++lane.arrived;
      ++arrived;
      lane.receives->consumed();
    }
  }
  if (arrived > 0) receiving_.cover({now, now});
}

void Flood::take_checked(Lane& lane, const ibv_wc& completion) {
  uint64_t slot = lane.arrived;
  if (plan_.is_numbered()) {
    slot = static_cast<uint32_t>(be32toh(completion.imm_data) - lane.next_peers);
  }
  // Any other is a straggler from an earlier pass, which has counted it as lost.
  if (slot < plan_.slots) {
    check_received(lane, completion, lane.next_peers + slot, slot);
    ++lane.arrived;
  }
  lane.receives->repost(WorkId{completion.wr_id}.slot());
}

void Flood::post_due(uint64_t now) {
  for (size_t passed = 0; passed < lanes_.size();) {
    Sender& sender = *lanes_[turn_].sender;
    const uint32_t count = sender.window().next_batch(plan_.batch);
    if (count > 0 && pace_.due(count) > now) return;
    if (++turn_ == lanes_.size()) turn_ = 0;
    passed = count > 0 ? 0 : passed + 1;
    if (count == 0) continue;
    sender.post_batch(count);
    pace_.take(count);
  }
}

void Flood::keep_books(uint64_t now) {
  constexpr uint64_t kLongestGap = 50'000'000;
  close_interval();
  // An end that only receives has been waiting since before the traffic began.
  if (books_due_ == 0 && !plan_.leads(side_)) origin_ = now - state_->pass().earlier_ns;
  if (now >= deadline_) cut_short();
  if (is_receiving_ && has_received_all(0ns)) is_receiving_ = false;
  books_kept_ = now;
  books_due_ =
      std::min({origin_ + series_.end_of_interval(now - origin_), now + kLongestGap, deadline_});
}

void Flood::close_interval() {
  if (state_->pass().condition == Condition::quiet) series_.add(books_kept_ - origin_, uncounted_);
  session_.progress().advance(std::exchange(uncounted_, 0));
}

void Flood::cut_short() {
  if (busy_lanes_ > 0) sending_.end = deadline_;
  deadline_ = UINT64_MAX;
  for (Lane& lane : lanes_) {
    if (lane.sender->window().is_done()) continue;
    if (lane.sender->window().remaining() > 0) lane.sender->window().cut_short();
    lane.sender->fill();
    if (lane.sender->window().is_done() && --busy_lanes_ == 0) finish_sending();
  }
}

void Flood::finish_sending() {
  deadline_ = UINT64_MAX;
  state_->finish_sending();
}

void Flood::idle() {
  const bool is_paced = pace_ && busy_lanes_ > 0;
  const uint32_t next = is_paced ? lanes_[turn_].sender->window().next_batch(plan_.batch) : 0;
  const Duration silence =
      waiter_.idle(next > 0 ? std::min(pace_.due(next), deadline_) : UINT64_MAX);
  if (silence == 0ns) return;
  if (is_receiving_ && has_received_all(silence)) is_receiving_ = false;
  if (busy_lanes_ == 0) return;
  const auto awaits = [](const Lane& lane) { return lane.sender->window().awaits_completion(); };
  if (is_paced && std::ranges::none_of(lanes_, awaits)) {
    waiter_.progressed();
  } else if (silence > patience_) {
    throw_silence("completion");
  }
}

bool Flood::has_received_all(Duration silence) {
  // How long a message may trail the word that it was sent, before it counts as lost.
  const Duration straggle = patience_ - session_.common().timeout + 250ms;
  const bool peer_has_finished = state_->peer_has_finished();
  if (std::ranges::all_of(
          lanes_, [&](const Lane& lane) { return lane.arrived >= state_->expected(lane); })) {
    return true;
  }
  if (peer_has_finished && !std::exchange(heard_peer_, true)) {
    waiter_.progressed();
    return false;
  }
  if (plan_.is_reliable()) {
    if (peer_has_finished && silence > patience_) throw_silence("message");
    return false;
  }
  if (peer_has_finished) return silence > straggle;
  // Nothing tells an unreliable sender that its messages vanish, so the receiver must.
  const Duration gap(pace_from(0).due(plan_.batch));
  const bool more_must_come = state_->pass().duration > 0ns || receiving_.end == 0;
  if (more_must_come && silence > patience_ + gap) throw_silence("message");
  return false;
}

}  // namespace rdmascope::traffic
