#include "datapath/perftest/latency_loop.h"

namespace rdmascope::datapath::perftest {

void LatencyLoop::measure(const Amount& amount, Duration pause) {
  begin(amount, 2 * pause + transfer_time(2.0 * work_.size));
  posted_ = answered_ = arrived_ = kept_ = 0;
  round_trips_ = {};
  memory::require_host_memory(amount.messages * sizeof(uint64_t), {});
  post_times_.assign(amount.messages, 0);
  try {
    work_.uses_marker() ? take_turns<true>(pause) : take_turns<false>(pause);
  } catch (const Error& error) {
    // No step follows a run of WRITEs, so a peer whose timer is a little ahead takes its QP away.
    const bool is_at_end = Clock::now() + nanoseconds(100ms) >= window_end_ && has_filled_window();
    if (!is_write() || !is_at_end || error.fault().call_kind != CallKind::polls) throw;
    while (!is_over()) idle();
  }
}

template <bool kByMarker>
void LatencyLoop::take_turns(Duration pause) {
  const SendWindow& window = qp_.sender->window();
  const uint64_t messages = amount_.is_timed() ? UINT64_MAX : amount_.messages;
  if (starts()) post<kByMarker>(pause);
  while (answered_ < messages) {
    if (!await_answer<kByMarker>()) return;
    if (answered_ == 1) start_timer(Clock::now());
    if (posted_ < messages) {
      if (!await([&] { return window.room() > 0; }, "completion", false)) return;
      post<kByMarker>(pause);
    }
    if (work_.uses_receives()) qp_.receives->repost(0);
    stop_.check();
    if (is_over()) return;
  }
  await([&] { return window.is_done(); }, "completion", false);
}

// The Nth WRITE of a size ends in the byte N.
template <bool kByMarker>
bool LatencyLoop::await_answer() {
  const uint64_t number = ++answered_;
  if constexpr (kByMarker) {
    const auto* marker = reinterpret_cast<const uint8_t*>(qp_.target.first + work_.size - 1);
    return await(
        [=] { return __atomic_load_n(marker, __ATOMIC_ACQUIRE) == static_cast<uint8_t>(number); },
        "reply", true);
  }
  if (work_.fetches())
    return await([&] { return qp_.sender->window().in_flight() == 0; }, "completion", false);
  return await([&] { return arrived_ >= number; }, "reply", true);
}

template <bool kByMarker>
void LatencyLoop::post(Duration pause) {
  if (pause > 0ns) {
    for (const uint64_t end = Clock::now() + nanoseconds(pause); Clock::now() < end;) stop_.check();
  }
  ++posted_;
  if constexpr (kByMarker) qp_.own.first[work_.size - 1] = static_cast<std::byte>(posted_);
  uint64_t now = 0;
  qp_.sender->fill_singly(1, [&now] { now = Clock::now(); });

  // The rest is done while the message is on its way.
  note_progress(now);
  if (!amount_.is_timed()) post_times_[kept_++] = now;
  if (posted_ > (starts() ? 2 : 1)) {  // The first answer has only just started the timer.
    ++counted_;
    if (phase_ == Phase::in_window) round_trips_.record(last_post_, now);
  }
  last_post_ = now;
}

// False if a timed run ends first.
template <typename Condition>
bool LatencyLoop::await(Condition is_met, const char* awaited, bool is_peers) {
  const bool only_sends_complete = !work_.uses_receives();
  while (!is_met()) {
    const bool may_complete = !only_sends_complete || qp_.sender->window().awaits_completion();
    if (may_complete && take_completions()) continue;
    const Duration silence = idle();
    if (silence == 0ns) continue;
    if (is_over()) return false;
    require_traffic(silence, awaited, is_peers);
  }
  return true;
}

bool LatencyLoop::take_completions() {
  const auto found = poll();
  for (const ibv_wc& completion : found) {
    require_success(completion, found);
    if (const WorkId id{completion.wr_id}; id.is_receive()) {
      require_size(completion);
      ++arrived_;
    } else {
      qp_.sender->window().complete(id.freed());
    }
  }
  return !found.empty();
}

}  // namespace rdmascope::datapath::perftest
