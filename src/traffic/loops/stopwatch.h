#pragma once

#include "traffic/loops/worker.h"

namespace rdmascope::traffic {

/// One thread's samples under one condition.
struct Timings {
  std::vector<stats::Recorder> round_trips;  // for each peer
  stats::Recorder post;
  stats::Recorder post_to_completion;
  stats::Recorder arrival_gap;
};

/// A worker of `latency`, which times messages one by one.
class Stopwatch : public Worker {
 public:
  explicit Stopwatch(const Setting& setting) : Worker(setting) {
    for (Timings& timings : timings_) timings.round_trips.resize(session_.peers().size());
  }

  const Timings& timings(Condition condition) const {
    return timings_.at(static_cast<size_t>(condition));
  }

 protected:
  Timings& timings_of(const Pass& pass) { return timings_.at(static_cast<size_t>(pass.condition)); }
  /// Counts a message for the progress line, which is told of them in batches.
  void count_progress() {
    constexpr uint64_t kBatch = 256;
    if (++unreported_ == kBatch) session_.progress().advance(std::exchange(unreported_, 0));
  }

 private:
  std::array<Timings, kConditions> timings_;
  uint64_t unreported_ = 0;
};

/// One message in flight: its answer is the peer's reply, or the completion of a READ or an atomic.
std::unique_ptr<Stopwatch> make_pinger(const Worker::Setting& setting);
/// The server of that.
std::unique_ptr<Stopwatch> make_echo(const Worker::Setting& setting);
/// Either end of --stream.
std::unique_ptr<Stopwatch> make_streamer(const Worker::Setting& setting);

}  // namespace rdmascope::traffic
