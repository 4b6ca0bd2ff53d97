#include <endian.h>

#include "traffic/loops/stopwatch.h"

namespace rdmascope::traffic {
namespace {

enum class Answer { completion, receive, marker };

template <Answer kAnswer>
class Pinger : public Stopwatch {
 public:
  using Stopwatch::Stopwatch;

  void run(PassState& state) override {
    const Pass& pass = state.pass();
    timings_ = &timings_of(pass);
    const uint64_t start = Clock::now();
    sending_ = {start, start};
    deadline_ = deadline_of(pass, start);
    pace_ = pace_from(start);
    for (bool has_more = true; std::exchange(has_more, false);) {
      for (Lane& lane : lanes_) {
        if (lane.completed == pass.share(lane.index, plan_.qps) || !wait_until_due()) continue;
        has_more = true;
        go_round(lane);
      }
    }
    state.finish_sending();
  }

 private:
  /// The times in one round trip; 0 until they come.
  struct Trip {
    uint64_t number = 0;
    uint64_t completed = 0;
    uint64_t answered = 0;
    ibv_wc reply{};
    uint8_t marker = 0;
  };

  // False if the pass is over first.
  bool wait_until_due() {
    session_.stop().check();
    if (!pace_ || sending_.end >= deadline_) return sending_.end < deadline_;
    const uint64_t wake_at = std::min(pace_.due(), deadline_);
    while (Clock::now() < wake_at) {
      waiter_.progressed();
      waiter_.idle(wake_at);
    }
    if (wake_at < deadline_) return true;
    sending_.end = deadline_;
    return false;
  }

  void go_round(Lane& lane) {
    Sender& sender = *lane.sender;
    Trip trip{.number = lane.next_own + lane.completed};
    if constexpr (kAnswer != Answer::completion) compose(lane, trip);
    waiter_.progressed();
    ibv_send_wr* request = sender.stage(1);
    const uint64_t start = Clock::now();
    sender.post(request);
    const uint64_t posted = Clock::now();
    const bool is_answered = await_answer(lane, trip);
    while (sender.window().awaits_completion()) {
      if (!take_completions(lane, trip)) await("completion");
    }
    sender.unstage();

    const uint64_t due = pace_ ? std::min(pace_.due(), start) : start;
    pace_.take();
    ++lane.completed;
    count_progress();
    timings_->post.record(start, posted);
    if (trip.completed != 0) timings_->post_to_completion.record(start, trip.completed);
    if (is_answered) {
      timings_->round_trips[lane.peer].record(due, trip.answered);
      sending_.end = trip.answered;
      unanswered_ = 0ns;
      digest(lane, trip);
    } else {
      timings_->round_trips[lane.peer].fail();
      sending_.end = Clock::now();
    }
  }

  void compose(const Lane& lane, const Trip& trip) {
    const auto bytes = message_at(lane.own.first);
    if (plan_.asked.verify) fill_pattern(bytes, own_message(lane, trip.number));
    if constexpr (kAnswer == Answer::marker) bytes.back() = std::byte{marker_of(trip.number)};
  }

  // False for a message that is lost.
  bool await_answer(Lane& lane, Trip& trip) {
    const Duration limit = plan_.is_reliable() ? patience_ : loss_limit();
    while (true) {
      if constexpr (kAnswer == Answer::marker) {
        trip.marker = read_marker(lane.target.first + plan_.size - 1);
        // Without acknowledgements, another marker is the late answer to an earlier message.
        if (trip.marker != lane.last_marker &&
            (plan_.is_reliable() || trip.marker == marker_of(trip.number))) {
          trip.answered = Clock::now();
          lane.last_marker = trip.marker;
        } else if (lane.sender->window().awaits_completion()) {
          take_completions(lane, trip);
        }
      } else {
        take_completions(lane, trip);
      }
      if (trip.answered != 0) return true;
      if (const Duration silence = waiter_.idle(); silence > limit) [[unlikely]] {
        unanswered_ += silence;
        if (unanswered_ < patience_) return false;
        timings_->round_trips[lane.peer].fail();
        throw_silence(kAnswer == Answer::completion ? "completion" : "reply");
      }
    }
  }

  Duration loss_limit() const {
    return std::min(patience_, patience_ - session_.common().timeout + 1s);
  }

  bool take_completions(Lane& lane, Trip& trip) {
    const auto found = poll();
    if (found.empty()) return false;
    const uint64_t now = Clock::now();
    for (const ibv_wc& completion : found) {
      if (const WorkId id{completion.wr_id}; !id.is_receive()) {
        lane.sender->window().complete(id.freed());
        trip.completed = now;
        if (kAnswer == Answer::completion) trip.answered = now;
      } else if (Lane& receiver = station_.receiver_of(completion);
                 &receiver == &lane && trip.answered == 0 && answers(completion, trip)) {
        trip.answered = now;
        trip.reply = completion;
      } else {
        receiver.receives->repost(id.slot());
      }
    }
    return true;
  }

  bool answers(const ibv_wc& completion, const Trip& trip) const {
    return plan_.is_reliable() ||
           be32toh(completion.imm_data) == static_cast<uint32_t>(trip.number);
  }

  void digest(const Lane& lane, const Trip& trip) {
    if constexpr (kAnswer == Answer::receive) {
      if (plan_.asked.verify) check_received(lane, trip.reply, trip.number, 0);
      lane.receives->repost(WorkId{trip.reply.wr_id}.slot());
    } else if (kAnswer == Answer::marker && plan_.asked.verify) {
      verifier_.check_marked(message_at(lane.target.first), trip.marker, marker_of(trip.number),
                             peers_message(lane, trip.number));
    }
  }

  Timings* timings_ = nullptr;
  uint64_t deadline_ = 0;
  Pace pace_;
  /// How long the messages lost since the last answer were waited for.
  Duration unanswered_{};
};

}  // namespace

std::unique_ptr<Stopwatch> make_pinger(const Worker::Setting& setting) {
  if (setting.plan.fetches()) return std::make_unique<Pinger<Answer::completion>>(setting);
  if (setting.plan.uses_marker()) return std::make_unique<Pinger<Answer::marker>>(setting);
  return std::make_unique<Pinger<Answer::receive>>(setting);
}

}  // namespace rdmascope::traffic
