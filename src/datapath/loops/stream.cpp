#include "base/clock.h"
#include "datapath/loops/latency_worker.h"

namespace rdmascope::datapath {
namespace {

class StreamSender : public LatencyWorker {
 public:
  explicit StreamSender(const Setting& setting)
      : LatencyWorker(setting), posted_at_(qps_.size() * work_.slots) {}

  void run(PassState& state) override {
    timings_ = &timings_of(state.pass());
    const uint64_t start = Clock::now();
    sending_ = {start, start};
    deadline_ = deadline_of(state.pass(), start);
    resume_pace(state.pass(), start);
    if (live_ != nullptr) live_->begin_pass(start);
    // Every QP sends its Nth message before any sends the next, as the receivers expect.
    for (uint64_t slot = 0; slot < work_.slots; ++slot) {
      for (QpState& qp : qps_) {
        if (pace_ && qp.sender->window().remaining() > 0) wait_until_due();
        if (qp.sender->window().remaining() > 0) send(qp, slot);
      }
      take_completions();
      stop_.check();
    }
    for (const QpState& qp : qps_) {
      while (!qp.sender->window().is_done()) await_completions();
    }
    if (work_.has_flow_control) {
      read_back();
      sending_.end = Clock::now();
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
    pace_.due() > deadline_ ? cut_short() : pace_.take();
  }

  void send(QpState& qp, uint64_t slot) {
    Sender& sender = *qp.sender;
    while (sender.window().room() == 0) await_completions();
    ibv_send_wr* request = sender.stage(1);
    const uint64_t start = Clock::now();
    sender.post(request);
    const uint64_t end = Clock::now();
    sender.unstage();
    timings_->post.record(start, end);
    posted_at(qp, slot) = start;
    count_progress();
    if (live_ != nullptr) live_->count(1, end);
    if (deadline_ != 0 && end >= deadline_) cut_short();
  }

  void cut_short() {
    sending_.end = std::max(sending_.end, std::exchange(deadline_, 0));
    for (QpState& qp : qps_) {
      if (qp.sender->window().remaining() > 0) qp.sender->window().cut_short();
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
      QpState& qp = qps_[id.qp_index()];
      qp.sender->window().complete(id.freed());
      qp.completed += id.freed();
      timings_->post_to_completion.record(posted_at(qp, qp.completed - 1), sending_.end);
    }
    return true;
  }

  uint64_t& posted_at(const QpState& qp, uint64_t slot) {
    return posted_at_[slot * qps_.size() + static_cast<size_t>(&qp - qps_.data())];
  }

  Timings* timings_ = nullptr;
  uint64_t deadline_ = 0;  // 0 once it has passed
  std::vector<uint64_t> posted_at_;
};

class StreamReceiver : public LatencyWorker {
 public:
  using LatencyWorker::LatencyWorker;

  void run(PassState& state) override {
    stats::Recorder& gaps = timings_of(state.pass()).arrival_gap;
    for (uint64_t slot = 0; slot < work_.slots; ++slot) {
      for (QpState& qp : qps_) {
        if (!await_marker(state, qp, slot)) continue;
        const uint64_t now = Clock::now();
        if (receiving_.end != 0) gaps.record(receiving_.end, now);
        receiving_.cover({now, now});
        ++qp.arrived;
      }
    }
  }

 private:
  // False if this slot's message was never sent.
  bool await_marker(const PassState& state, const QpState& qp, uint64_t slot) {
    if (slot >= state.expected(qp.index)) return false;
    const std::byte* marker = &target_bytes(qp, qp.next_peers + slot, slot).back();
    waiter_.progressed();
    while (read_marker(marker) == 0) {
      const Duration silence = waiter_.idle();
      if (silence == 0ns) continue;
      if (slot >= state.expected(qp.index)) return false;
      // Until it has finished, the sender keeps the deadline.
      if (!state.peer_has_finished()) waiter_.progressed();
      if (state.peer_has_finished() && silence > silence_limit_) throw_silence("marker");
    }
    return true;
  }
};

}  // namespace

std::unique_ptr<LatencyWorker> make_stream_worker(const Worker::Setting& setting) {
  if (setting.group.setting().side == Side::client) return std::make_unique<StreamSender>(setting);
  return std::make_unique<StreamReceiver>(setting);
}

}  // namespace rdmascope::datapath
