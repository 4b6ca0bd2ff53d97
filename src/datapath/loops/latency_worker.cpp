#include "datapath/loops/latency_worker.h"

#include <endian.h>

#include "base/clock.h"

namespace rdmascope::datapath {
namespace {

enum class Answer { completion, receive, marker };

/// In ticks.
struct FirstLook {
  uint64_t start;
  uint64_t posted;
  uint64_t polled;
  std::span<const ibv_wc> found;
};

// By itself and flattened, so that nothing but the calls lies between the readings.
template <bool kPolls>
[[gnu::flatten, gnu::noinline]] FirstLook post_and_poll(Sender& sender, ibv_send_wr* request,
                                                        CompletionQueues& queues,
                                                        std::array<ibv_wc, 32>& completions) {
  const uint64_t start = Clock::ticks();
  sender.post(request);
  const uint64_t posted = Clock::ticks();
  if constexpr (!kPolls) return {start, posted};
  const auto found = queues.poll(completions);
  return {start, posted, Clock::ticks(), found};
}

template <Answer kAnswer>
class PingWorker : public LatencyWorker {
 public:
  using LatencyWorker::LatencyWorker;

  void run(PassState& state) override {
    const Pass& pass = state.pass();
    timings_ = &timings_of(pass);
    const uint64_t start = Clock::now();
    sending_ = {start, start};
    deadline_ = deadline_of(pass, start);
    give_up_at_ = UINT64_MAX;
    resume_pace(pass, start);
    if (live_ != nullptr) live_->begin_pass(start);
    bool is_cut_off = true;
    const Finally keep([&] { note_backlog(pass, is_cut_off); });
    for (bool has_more = true; std::exchange(has_more, false);) {
      for (QpState& qp : qps_) {
        if (qp.completed == pass.share(qp.index, work_.qps) || !wait_until_due()) continue;
        has_more = true;
        time_round_trip(qp);
      }
    }
    is_cut_off = false;
    state.finish_sending();
  }

 private:
  /// The times in one round trip; 0 until they come.
  struct RoundTrip {
    uint64_t number = 0;
    uint64_t completed = 0;
    uint64_t answered = 0;
    ibv_wc reply{};
    std::byte* marker_place = nullptr;
    uint8_t marker = 0;
  };

  // False if the pass is over first.
  bool wait_until_due() {
    stop_.check();
    if (!pace_) return sending_.end < deadline_;
    const uint64_t wake_at = std::min(pace_.due(), deadline_);
    while (Clock::now() < wake_at) {
      waiter_.progressed();
      waiter_.idle(wake_at);
    }
    if (pace_.due() <= deadline_) return sending_.end < deadline_ || may_work_off_backlog();
    sending_.end = std::max(sending_.end, deadline_);
    return false;
  }

  // What fell due in time is sent even after the end, or a late stall would be in one sample only.
  // This is time enough after any stall, and it ends a run whose rate is out of reach.
  bool may_work_off_backlog() {
    const uint64_t time = nanoseconds(std::min(work_.duration, timeout_));
    give_up_at_ = std::min(give_up_at_, sending_.end + time);
    return sending_.end < give_up_at_;
  }

  // When the message that was posted at `start` fell due.
  uint64_t take_due(uint64_t start) {
    const uint64_t due = std::min(pace_.due(), start);
    pace_.take();
    Backlog& backlog = timings_->backlog;
    if (due < sending_.end) ++backlog.queued;
    backlog.last_wait_ns = start - due;
    backlog.longest_wait_ns = std::max(backlog.longest_wait_ns, start - due);
    return due;
  }

  void note_backlog(const Pass& pass, bool is_cut_off) {
    const uint64_t now = Clock::now();
    Backlog& backlog = timings_->backlog;
    backlog.unsent = pace_.due_by(std::min(now, deadline_));
    if (pass.duration == 0ns) {
      uint64_t left = 0;
      for (const QpState& qp : qps_) left += pass.share(qp.index, work_.qps) - qp.completed;
      backlog.unsent = std::min(backlog.unsent, left);
    }
    if (is_cut_off) backlog.overdue_ns = now - std::min(now, pace_ ? pace_.due() : sending_.end);
  }

  void time_round_trip(QpState& qp) {
    Sender& sender = *qp.sender;
    RoundTrip trip{.number = qp.next_own + qp.completed};
    if constexpr (kAnswer != Answer::completion) compose(qp, trip);
    waiter_.progressed();
    ibv_send_wr* request = sender.stage(1);
    CompletionQueues& queues = group_.completions();

    const auto [start_ticks, posted_ticks, polled_ticks, found] =
        post_and_poll<kAnswer != Answer::marker>(sender, request, queues, completions_);
    note_completions(found, Clock::to_nanoseconds(polled_ticks), qp, trip);
    const bool is_answered = trip.answered != 0 || await_answer(qp, trip);

    const uint64_t start = Clock::to_nanoseconds(start_ticks);
    const uint64_t posted = Clock::to_nanoseconds(posted_ticks);
    while (sender.window().awaits_completion()) {
      if (!take_completions(queues, qp, trip)) await("completion");
    }
    sender.unstage();

    const uint64_t due = pace_ ? take_due(start) : start;
    ++qp.completed;
    count_progress();
    timings_->post.record(start, posted);
    if (trip.completed != 0) timings_->post_to_completion.record(start, trip.completed);
    if (is_answered) {
      timings_->round_trips[qp.peer].record(due, trip.answered);
      if (pace_) timings_->post_to_reply.record(start, trip.answered);
      if (live_ != nullptr) live_->count_round_trip(due, trip.answered);
      if (goal_ != nullptr && goal_->add(place_in_goal_, trip.answered - due, 1))
        deadline_ = std::min(deadline_, trip.answered);
      sending_.end = trip.answered;
      unanswered_ = 0ns;
      check_reply(qp, trip);
    } else {
      timings_->round_trips[qp.peer].fail();
      sending_.end = Clock::now();
      // The wait was this program's choice, so the next messages are not late by it.
      pace_.postpone(sending_.end - start);
      timings_->lost_wait_ns += sending_.end - start;
    }
  }

  void compose(const QpState& qp, RoundTrip& trip) {
    if (work_.asked.verify && !work_.checks_later())
      verifier_.fill(own_bytes(qp, trip.number), own_message(qp, trip.number));
    if constexpr (kAnswer == Answer::marker) {
      own_bytes(qp, trip.number).back() = std::byte{marker_of(trip.number)};
      trip.marker_place = &target_bytes(qp, trip.number).back();
    }
  }

  // False for a message that is lost.
  bool await_answer(QpState& qp, RoundTrip& trip) {
    const Duration limit = work_.transport.is_reliable ? silence_limit_ : loss_limit();
    CompletionQueues& queues = group_.completions();
    while (true) {
      if constexpr (kAnswer == Answer::marker) {
        trip.marker = read_marker(trip.marker_place);
        // Without acknowledgements, another marker is the late answer to an earlier message.
        if (trip.marker != qp.last_marker &&
            (work_.transport.is_reliable || trip.marker == marker_of(trip.number))) {
          trip.answered = Clock::now();
          take_marker(qp, *trip.marker_place, trip.marker);
        } else if (qp.sender->window().awaits_completion()) {
          take_completions(queues, qp, trip);
        }
      } else {
        take_completions(queues, qp, trip);
      }
      if (trip.answered != 0) return true;
      if (const Duration silence = waiter_.idle(); silence > limit) [[unlikely]] {
        unanswered_ += silence;
        if (unanswered_ < silence_limit_) return false;
        timings_->round_trips[qp.peer].fail();
        throw_silence(kAnswer == Answer::completion ? "completion" : "reply");
      }
    }
  }

  Duration loss_limit() const { return std::min(silence_limit_, 1s + transfer_time_); }

  [[gnu::flatten]] bool take_completions(CompletionQueues& queues, QpState& qp, RoundTrip& trip) {
    const auto found = queues.poll(completions_);
    if (found.empty()) return false;
    note_completions(found, Clock::now(), qp, trip);
    return true;
  }

  [[gnu::noinline]] void note_completions(std::span<const ibv_wc> found, uint64_t now, QpState& qp,
                                          RoundTrip& trip) {
    for (const ibv_wc& completion : found) {
      require_success(completion, found);
      if (const WorkId id{completion.wr_id}; !id.is_receive()) {
        qp.sender->window().complete(id.freed());
        trip.completed = now;
        if (kAnswer == Answer::completion) trip.answered = now;
      } else if (QpState& receiver = group_.receiver_of(completion);
                 &receiver == &qp && trip.answered == 0 && answers(completion, trip)) {
        trip.answered = now;
        trip.reply = completion;
      } else {
        receiver.receives->repost(id.slot());
      }
    }
  }

  bool answers(const ibv_wc& completion, const RoundTrip& trip) const {
    return work_.transport.is_reliable ||
           be32toh(completion.imm_data) == static_cast<uint32_t>(trip.number);
  }

  void check_reply(QpState& qp, const RoundTrip& trip) {
    if constexpr (kAnswer == Answer::receive) {
      const uint64_t slot = work_.checks_later() ? trip.number - qp.next_own : 0;
      work_.asked.verify ? check_and_repost(qp, trip.reply, trip.number, slot)
                         : repost(qp, trip.reply);
    } else if (kAnswer == Answer::marker && work_.asked.verify) {
      verifier_.check_marked(target_bytes(qp, trip.number), trip.marker, marker_of(trip.number),
                             peers_message(qp, trip.number));
    }
  }

  Timings* timings_ = nullptr;
  uint64_t deadline_ = 0;
  uint64_t give_up_at_ = 0;
  /// How long the messages lost since the last answer were waited for.
  Duration unanswered_{};
};

// It keeps no deadline for a message: its client does, and knows whether one is due.
class EchoWorker : public LatencyWorker {
 public:
  explicit EchoWorker(const Setting& setting) : LatencyWorker(setting) {
    delayed_replies_.reserve(qps_.size());
  }

  void run(PassState& state) override {
    if (work_.fetches()) return;
    work_.uses_marker() ? answer_markers(state) : answer_receives(state);
  }

 private:
  void answer_markers(const PassState& state) {
    // The client takes the QPs in turn, so only a loss can bring a message to any but the next.
    std::span<std::byte> bytes;
    for (size_t turn = 0;;) {
      QpState& qp = qps_[turn];
      if (bytes.empty()) bytes = target_bytes(qp, qp.next_peers + qp.arrived);
      const uint8_t marker = read_marker(&bytes.back());
      const bool is_new = marker != qp.last_marker;
      if (is_new) answer_marker(qp, bytes, marker);
      if (is_new || !work_.transport.is_reliable) {
        bytes = {};
        if (++turn == qps_.size()) turn = 0;
      }
      if (signals_awaited_ > 0) take_completions();
      if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
    }
  }

  void answer_marker(QpState& qp, std::span<std::byte> bytes, uint8_t marker) {
    uint64_t number = qp.next_peers + qp.arrived;
    if (!work_.transport.is_reliable) number += (marker + kMarkers - marker_of(number)) % kMarkers;
    if (work_.asked.verify) {
      verifier_.check_marked(bytes, marker, marker_of(number), peers_message(qp, number));
    }
    take_marker(qp, bytes.back(), marker);
    while (qp.sender->window().room() == 0) {
      if (!take_completions()) await("completion");
    }
    reply(qp, number);
  }

  void answer_receives(const PassState& state) {
    while (true) {
      if (take_completions()) {
        stop_.check();
      } else if (delayed_replies_.empty()) {
        if (waiter_.idle() > 0ns && state.peer_has_finished()) return;
      } else {
        await("completion");
      }
    }
  }

  [[gnu::flatten]] bool take_completions() {
    const auto found = queues_.poll(completions_);
    if (found.empty()) return false;
    for (const ibv_wc& completion : found) {
      require_success(completion, found);
      if (const WorkId id{completion.wr_id}; !id.is_receive()) {
        qps_[id.qp_index()].sender->window().complete(id.freed());
        --signals_awaited_;
      } else if (QpState& qp = group_.receiver_of(completion);
                 is_plain_ && qp.sender->window().room() > 0) {
        qp.sender->post_one();
        ++qp.arrived;
        ++signals_awaited_;
        waiter_.progressed();
        repost(qp, completion);
      } else {
        answer_receive(qp, completion);
      }
    }
    if (!delayed_replies_.empty()) send_delayed_replies();
    return true;
  }

  [[gnu::noinline]] void answer_receive(QpState& qp, const ibv_wc& completion) {
    uint64_t number = qp.next_peers + qp.arrived;
    if (work_.is_numbered()) {
      number += static_cast<uint64_t>(static_cast<int32_t>(be32toh(completion.imm_data) - number));
    }
    const uint64_t slot = work_.checks_later() ? number - qp.next_peers : 0;
    // A straggler from an earlier pass has no slot for its reply.
    if (slot >= work_.slots) return repost(qp, completion);
    // With a single receive, the next message must find it posted again.
    const bool reposts_first = work_.receive_depth == 1 || work_.asked.verify;
    if (reposts_first)
      work_.asked.verify ? check_and_repost(qp, completion, number, slot) : repost(qp, completion);
    if (qp.sender->window().room() > 0) {
      reply(qp, number);
    } else if (delayed_replies_.size() < qps_.size()) {
      delayed_replies_.emplace_back(&qp, number);
    }
    if (!reposts_first) repost(qp, completion);
  }

  [[gnu::noinline]] void send_delayed_replies() {
    std::erase_if(delayed_replies_, [&](const auto& delayed) {
      if (delayed.first->sender->window().room() == 0) return false;
      reply(*delayed.first, delayed.second);
      return true;
    });
  }

  void reply(QpState& qp, uint64_t number) {
    if (work_.asked.verify && !work_.checks_later())
      verifier_.fill(own_bytes(qp, number), own_message(qp, number));
    if (work_.uses_marker()) own_bytes(qp, number).back() = std::byte{marker_of(number)};
    if (qp.sender->window().before_signal() == 0) ++signals_awaited_;
    qp.sender->set_next_number(number);
    qp.sender->post_one();
    qp.arrived = number + 1 - qp.next_peers;
    waiter_.progressed();
  }

  CompletionQueues& queues_ = group_.completions();
  /// Every reply is the same, so it can go before anything is looked at.
  const bool is_plain_ = !work_.asked.verify && !work_.is_numbered() && work_.regions == 0 &&
                         work_.signal_every == 1 && work_.receive_depth > 1;
  uint64_t signals_awaited_ = 0;
  /// Replies that wait for room in a send queue.
  std::vector<std::pair<QpState*, uint64_t>> delayed_replies_;
};

}  // namespace

std::unique_ptr<LatencyWorker> make_ping_worker(const Worker::Setting& setting) {
  if (setting.group.setting().work.fetches())
    return std::make_unique<PingWorker<Answer::completion>>(setting);
  if (setting.group.setting().work.uses_marker())
    return std::make_unique<PingWorker<Answer::marker>>(setting);
  return std::make_unique<PingWorker<Answer::receive>>(setting);
}

std::unique_ptr<LatencyWorker> make_echo_worker(const Worker::Setting& setting) {
  return std::make_unique<EchoWorker>(setting);
}

}  // namespace rdmascope::datapath
