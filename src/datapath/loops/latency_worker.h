#pragma once

#include "datapath/loops/worker.h"
#include "stats/recorder.h"

namespace rdmascope::datapath {

/// One thread's samples under one condition.
struct Timings {
  std::vector<stats::Recorder> round_trips;  // for each peer
  /// In a paced run, where a round trip counts from when it was due: the same without that wait.
  stats::Recorder post_to_reply;
  stats::Recorder post;
  stats::Recorder post_to_completion;
  stats::Recorder arrival_gap;
  Backlog backlog;
  /// The waits for messages that were lost, which are in no sample.
  uint64_t lost_wait_ns = 0;
};

/// A worker of `latency`, which times messages one by one.
class LatencyWorker : public Worker {
 public:
  explicit LatencyWorker(const Setting& setting) : Worker(setting) {
    for (Timings& timings : timings_) timings.round_trips.resize(group_.setting().peers);
  }

  const Timings& timings(Condition condition) const {
    return timings_.at(static_cast<size_t>(condition));
  }
  void start_over() override {
    Worker::start_over();
    timings_.at(static_cast<size_t>(Condition::quiet)) = {
        std::vector<stats::Recorder>(group_.setting().peers)};
  }

 protected:
  Timings& timings_of(const Pass& pass) { return timings_.at(static_cast<size_t>(pass.condition)); }
  /// Counts a message for the progress line, which is told of them in batches.
  void count_progress() {
    constexpr uint64_t kBatch = 256;
    if (++unreported_ == kBatch) progress_(std::exchange(unreported_, 0));
  }

 private:
  std::array<Timings, kConditions> timings_;
  uint64_t unreported_ = 0;
};

/// One message in flight: its answer is the peer's reply, or the completion of a READ or an atomic.
std::unique_ptr<LatencyWorker> make_ping_worker(const Worker::Setting& setting);
/// Its server.
std::unique_ptr<LatencyWorker> make_echo_worker(const Worker::Setting& setting);
/// Either end of --stream.
std::unique_ptr<LatencyWorker> make_stream_worker(const Worker::Setting& setting);

/// The one that this end of its workload needs.
inline std::unique_ptr<LatencyWorker> make_latency_worker(const Worker::Setting& setting) {
  const QpGroup::Setting& end = setting.group.setting();
  if (end.work.mode == Mode::stream) return make_stream_worker(setting);
  return end.side == Side::client ? make_ping_worker(setting) : make_echo_worker(setting);
}

}  // namespace rdmascope::datapath
