#include "traffic/loops/stopwatch.h"

namespace rdmascope::traffic {
namespace {

class StreamSender : public Stopwatch {
 public:
  explicit StreamSender(const Setting& setting)
      : Stopwatch(setting), posted_at_(lanes_.size() * plan_.slots) {}

  void run(PassState& state) override {
    timings_ = &timings_of(state.pass());
    const uint64_t start = Clock::now();
    sending_ = {start, start};
    deadline_ = deadline_of(state.pass(), start);
    pace_ = pace_from(start);
    // Every lane sends its Nth message before any sends the next, as the receivers expect.
    for (uint64_t slot = 0; slot < plan_.slots; ++slot) {
      for (Lane& lane : lanes_) {
        if (pace_ && lane.sender->window().remaining() > 0) wait_until_due();
        if (lane.sender->window().remaining() > 0) send(lane, slot);
      }
      take_completions();
      session_.stop().check();
    }
    for (const Lane& lane : lanes_) {
      while (!lane.sender->window().is_done()) await_completions();
    }
    state.finish_sending();
  }

 private:
  void wait_until_due() {
    if (deadline_ == 0) return;
    const uint64_t due = std::min(pace_.due(), deadline_);
    while (Clock::now() < due) {
      if (!take_completions()) waiter_.idle();
    }
    waiter_.progressed();
    pace_.take();
    if (due == deadline_) cut_short();
  }

  void send(Lane& lane, uint64_t slot) {
    Sender& sender = *lane.sender;
    while (sender.window().room() == 0) await_completions();
    ibv_send_wr* request = sender.stage(1);
    const uint64_t start = Clock::now();
    sender.post(request);
    const uint64_t end = Clock::now();
    sender.unstage();
    timings_->post.record(start, end);
    posted_at(lane, slot) = start;
    count_progress();
    if (deadline_ != 0 && end >= deadline_) cut_short();
  }

  void cut_short() {
    sending_.end = std::max(sending_.end, std::exchange(deadline_, 0));
    for (Lane& lane : lanes_) {
      if (lane.sender->window().remaining() > 0) lane.sender->window().cut_short();
    }
  }

  void await_completions() {
    if (!take_completions()) await("completion");
  }

  bool take_completions() {
    const auto found = poll();
    if (found.empty()) return false;
    sending_.end = Clock::now();
    waiter_.progressed();
    for (const ibv_wc& completion : found) {
      const WorkId id{completion.wr_id};
      Lane& lane = lanes_[id.lane()];
      lane.sender->window().complete(id.freed());
      lane.completed += id.freed();
      timings_->post_to_completion.record(posted_at(lane, lane.completed - 1), sending_.end);
    }
    return true;
  }

  uint64_t& posted_at(const Lane& lane, uint64_t slot) {
    return posted_at_[slot * lanes_.size() + static_cast<size_t>(&lane - lanes_.data())];
  }

  Timings* timings_ = nullptr;
  uint64_t deadline_ = 0;  // 0 once it has passed
  Pace pace_;
  std::vector<uint64_t> posted_at_;
};

class StreamReceiver : public Stopwatch {
 public:
  using Stopwatch::Stopwatch;

  void run(PassState& state) override {
    stats::Recorder& gaps = timings_of(state.pass()).arrival_gap;
    for (uint64_t slot = 0; slot < plan_.slots; ++slot) {
      for (Lane& lane : lanes_) {
        if (!await_marker(state, lane, slot)) continue;
        const uint64_t now = Clock::now();
        if (receiving_.end != 0) gaps.record(receiving_.end, now);
        receiving_.cover({now, now});
        ++lane.arrived;
      }
    }
  }

 private:
  // False if this slot's message was never sent.
  bool await_marker(const PassState& state, const Lane& lane, uint64_t slot) {
    if (slot >= state.expected(lane)) return false;
    const std::byte* marker = lane.target.at(slot) + plan_.size - 1;
    waiter_.progressed();
    while (read_marker(marker) == 0) {
      const Duration silence = waiter_.idle();
      if (silence == 0ns) continue;
      if (slot >= state.expected(lane)) return false;
      // Until it has finished, the sender keeps the deadline.
      if (!state.peer_has_finished()) waiter_.progressed();
      if (state.peer_has_finished() && silence > patience_) throw_silence("marker");
    }
    return true;
  }
};

}  // namespace

std::unique_ptr<Stopwatch> make_streamer(const Worker::Setting& setting) {
  if (setting.session.side() == Side::client) return std::make_unique<StreamSender>(setting);
  return std::make_unique<StreamReceiver>(setting);
}

}  // namespace rdmascope::traffic
