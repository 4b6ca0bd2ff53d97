#include "datapath/perftest/bandwidth_loop.h"

#include <cstring>

namespace rdmascope::datapath::perftest {

Credits::Credits(QpGroup& group, const QpState& qp, const Destination& peers_count)
    : qp_(qp.handle.get()),
      qp_index_(qp.index),
      depth_(group.setting().work.receive_depth),
      words_(group.words_of(qp)),
      peers_count_(peers_count) {}

void Credits::restart() {
  posted_ = arrived_ = told_ = 0;
  __atomic_store_n(reinterpret_cast<uint32_t*>(words_.first), 0, __ATOMIC_RELEASE);
}

uint32_t Credits::available() const {
  const uint32_t ahead =
      posted_ - __atomic_load_n(reinterpret_cast<uint32_t*>(words_.first), __ATOMIC_ACQUIRE);
  // A count beyond what was posted is the last of the size before, which came late.
  const uint32_t in_use = static_cast<int32_t>(ahead) < 0 ? posted_ : ahead;
  return depth_ - std::min(depth_, in_use + 1);
}

void Credits::tell() {
  if (is_telling_ || arrived_ - told_ < std::max(depth_ / 3, 1U)) return;
  constexpr uint64_t kOwnCount = FlowControl::kBytes / 2;
  told_ = arrived_;
  std::memcpy(words_.first + kOwnCount, &told_, sizeof told_);
  ibv_sge range{words_.address(0) + kOwnCount, sizeof told_, words_.key};
  post_beside_window(*qp_, qp_index_, IBV_WR_RDMA_WRITE, range, peers_count_);
  is_telling_ = true;
}

BandwidthLoop::BandwidthLoop(Setting setting, std::span<const Destination> peers_counts)
    : Loop(std::move(setting)) {
  if (!work_.needs_credits()) return;
  for (const QpState& qp : qps_) credits_.emplace_back(group_, qp, peers_counts[qp.index]);
}

void BandwidthLoop::prepare(const Run& run) {
  burst_ = run.burst_batches * work_.batch;
  burst_left_ = 0;
  pace_ = Pace(work_.leads(side_) ? run.rate : 0, 0);
  const Duration burst_gap(Pace(run.rate, 0).gap_ns() * burst_);
  begin(run.amount, burst_gap + transfer_time(1.0 * work_.signal_every * work_.qps * work_.size));
  const uint64_t messages = run.amount.messages * work_.qps;
  to_complete_ = work_.leads(side_) ? messages : 0;
  to_arrive_ = work_.receives(side_) ? messages : 0;
  completed_ = arrived_ = 0;
  has_started_ = false;
  is_gated_ = pace_ || !credits_.empty();
  if (!run.resumes) std::ranges::for_each(credits_, &Credits::restart);

  timestamps_ = {.batch = work_.batch};
  if (run.keeps_timestamps) {
    const uint64_t posts = to_complete_ / work_.batch;
    const uint64_t polls = to_complete_ / work_.signal_every + work_.qps;
    memory::require_host_memory(posts * sizeof(uint64_t) + polls * sizeof(Timestamps::Poll), {});
    timestamps_.posts.resize(posts);
    timestamps_.polls.resize(polls);
  }
  next_post_ = run.keeps_timestamps ? timestamps_.posts.data() : nullptr;
  next_poll_ = run.keeps_timestamps ? timestamps_.polls.data() : nullptr;
}

Throughput BandwidthLoop::measure(const Run& run) {
  prepare(run);
  // A server that receives starts with its client's first message.
  const uint64_t ready = Clock::now();
  if (side_ == Side::client || !work_.receives(side_)) start(ready);
  while (!is_done()) {
    const auto found = poll();
    if (!found.empty()) take(found, Clock::now());
    if (is_gated_ && has_started_) post_allowed();
    if (found.empty() && gives_up(idle(pace_ ? pace_.due(burst_) : UINT64_MAX))) break;
    stop_.check();
  }
  if (amount_.is_timed()) return {counted_in_window(), nanoseconds(amount_.window())};

  if (next_poll_ != nullptr)
    timestamps_.polls.resize(static_cast<size_t>(next_poll_ - timestamps_.polls.data()));
  for (uint64_t& time : timestamps_.posts) time = Clock::to_nanoseconds(time);
  const bool leads = work_.leads(side_);
  const uint64_t end = leads ? last_completion_ : last_arrival_;
  return {.messages = leads ? completed_ : arrived_,
          .elapsed_ns = end - (end == start_ ? ready : start_),
          .lost = to_arrive_ - std::min(to_arrive_, arrived_),
          .came_at_once = end == start_,
          .timestamps = std::move(timestamps_)};
}

void BandwidthLoop::start(uint64_t now) {
  has_started_ = true;
  start_ = now;
  start_timer(now);
  pace_.move_start(now);
  if (is_gated_ || !work_.leads(side_)) return;
  for (QpState& qp : qps_) post(qp, UINT32_MAX);
}

bool BandwidthLoop::is_done() const {
  return amount_.is_timed() ? is_over() : completed_ == to_complete_ && arrived_ >= to_arrive_;
}

// Completions of one QP tend to come together, and its queue is filled once for all of them.
void BandwidthLoop::take(std::span<const ibv_wc> found, uint64_t now) {
  if (!has_started_) start(now);
  note_progress(now);
  const uint64_t completed_before = completed_;
  uint64_t arrived = 0;
  for (const ibv_wc *next = found.data(), *end = next + found.size(); next != end;) {
    require_success(*next, found);
    const WorkId id{next->wr_id};
    if (id.is_receive()) {
      require_size(*next);
      QpState& qp = group_.receiver_of(*next++);
      qp.receives->consumed();
      ++arrived;
      if (!credits_.empty()) credits_[qp.index].note_arrival();
    } else if (id.is_beside_window()) {
      credits_[id.qp_index()].note_told();
      ++next;
    } else {
      const ibv_wc* const first = next++;
      while (next != end && next->wr_id == id.value && next->status == IBV_WC_SUCCESS) ++next;
      refill(qps_[id.qp_index()], id.freed() * static_cast<uint32_t>(next - first));
    }
  }
  arrived_ += arrived;
  if (arrived > 0) last_arrival_ = now;
  counted_ = completed_ + arrived_;
  if (completed_ == completed_before) return;
  last_completion_ = now;
  if (next_poll_ != nullptr) *next_poll_++ = {now, completed_};
}

void BandwidthLoop::refill(QpState& qp, uint32_t freed) {
  qp.sender->window().complete(freed);
  completed_ += freed;
  if (!is_gated_) post(qp, UINT32_MAX);
}

// Gives the number of messages, which are whole batches.
uint32_t BandwidthLoop::post(QpState& qp, uint32_t most) {
  Sender& sender = *qp.sender;
  const uint32_t batch = work_.batch;
  if (batch == 1 && next_post_ == nullptr) return sender.fill_singly(most, [] {});
  if (batch == 1) {
    uint64_t* next = next_post_;
    const uint32_t posted = sender.fill_singly(most, [&next] { *next++ = Clock::ticks(); });
    next_post_ = next;
    return posted;
  }
  const uint32_t room = sender.window().room();
  if (next_post_ == nullptr && most >= room) {
    sender.fill();
  } else {
    for (; most >= batch && sender.window().next_batch(batch) == batch; most -= batch) {
      if (next_post_ != nullptr) *next_post_++ = Clock::ticks();
      sender.post_batch(batch);
    }
  }
  return room - sender.window().room();
}

void BandwidthLoop::post_allowed() {
  if (!work_.leads(side_)) return;
  if (pace_ && burst_left_ == 0 && pace_.due(burst_) <= Clock::now()) {
    pace_.take(burst_);
    burst_left_ = burst_;
  }
  for (size_t tried = 0; tried < qps_.size() && (!pace_ || burst_left_ > 0); ++tried) {
    QpState& qp = qps_[turn_];
    if (++turn_ == qps_.size()) turn_ = 0;
    uint32_t most = pace_ ? burst_left_ : UINT32_MAX;
    if (!credits_.empty()) most = std::min(most, credits_[qp.index].available());
    const uint32_t posted = post(qp, most);
    if (posted == 0) continue;
    note_progress(Clock::now());
    if (pace_) burst_left_ -= posted;
    if (!credits_.empty()) credits_[qp.index].spend(posted);
  }
}

// True if the messages that are missing have been lost.
bool BandwidthLoop::gives_up(Duration silence) const {
  if (silence == 0ns) return false;
  const bool has_sent = amount_.is_timed() ? !work_.leads(side_) : completed_ == to_complete_;
  if (has_sent && has_started_ && work_.may_lose_messages() && !amount_.is_timed()) {
    // The server says nothing before its client, which therefore cannot ask whether it has
    // finished.
    const Duration limit = side_ == Side::client ? std::min<Duration>(silence_limit_, 2s)  //
                                                 : silence_limit_;
    if (arrived_ > 0 && (silence > limit || peer_has_stopped(silence))) return true;
  }
  const bool awaits_peer = has_sent || !has_started_;
  // A peer that has finished says nothing of unreliable messages of which none came.
  require_traffic(silence, awaits_peer ? "message" : "completion",
                  awaits_peer && (arrived_ > 0 || !work_.may_lose_messages()));
  return false;
}

}  // namespace rdmascope::datapath::perftest
