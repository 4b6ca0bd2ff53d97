#pragma once

#include "traffic/loops/series.h"
#include "traffic/loops/worker.h"

namespace rdmascope::traffic {

/// An empty series, the same on every thread and on both ends.
Series blank_series(const Plan& plan);

/// The loop of `bandwidth`: it keeps the send queues full, and the receive queues.
class Flood : public Worker {
 public:
  explicit Flood(const Setting& setting) : Worker(setting), series_(blank_series(plan_)) {}

  void run(PassState& state) override;
  /// Of the quiet passes: this thread's completions on RC, and otherwise its arrivals.
  const Series& series() const { return series_; }

 private:
  template <bool kPaced>
  void loop();
  template <bool kPaced>
  void take_all(std::span<const ibv_wc> found, uint64_t now);
  void take_checked(Lane& lane, const ibv_wc& completion);
  void post_due(uint64_t now);
  void keep_books(uint64_t now);
  void close_interval();
  void cut_short();
  void finish_sending();
  void idle();
  bool has_received_all(Duration silence);

  PassState* state_ = nullptr;
  size_t busy_lanes_ = 0;
  bool is_receiving_ = false;
  bool heard_peer_ = false;
  /// Messages that count and are not yet in the series.
  uint64_t uncounted_ = 0;
  uint64_t books_due_ = 0;
  uint64_t books_kept_ = 0;
  uint64_t deadline_ = 0;
  /// The Clock's reading at the series' time 0.
  uint64_t origin_ = 0;
  Pace pace_;
  size_t turn_ = 0;
  Series series_;
};

}  // namespace rdmascope::traffic
