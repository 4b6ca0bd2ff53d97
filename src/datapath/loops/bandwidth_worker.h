#pragma once

#include "datapath/loops/series.h"
#include "datapath/loops/worker.h"

namespace rdmascope::datapath {

/// An empty series, the same on every thread and on both ends.
Series blank_series(const Workload& work);

/// The loop of `bandwidth`: it keeps the send queues full, and the receive queues.
class BandwidthWorker : public Worker {
 public:
  explicit BandwidthWorker(const Setting& setting)
      : Worker(setting), series_(blank_series(work_)) {}

  void run(PassState& state) override;
  /// Of the quiet passes: this thread's completions on RC, and otherwise its arrivals.
  const Series& series() const { return series_; }

 private:
  template <bool kPaced>
  void loop();
  template <bool kPaced>
  void take_all(std::span<const ibv_wc> found, uint64_t now);
  void take_checked(QpState& qp, const ibv_wc& completion);
  void post_due(uint64_t now);
  void check_time(uint64_t now);
  void close_interval();
  void cut_short();
  void finish_sending();
  void idle();
  bool has_received_all(Duration silence);

  PassState* state_ = nullptr;
  size_t busy_qps_ = 0;
  bool is_receiving_ = false;
  bool heard_peer_ = false;
  /// Messages that count and are not yet in the series.
  uint64_t uncounted_ = 0;
  uint64_t next_check_ = 0;
  uint64_t last_check_ = 0;
  uint64_t deadline_ = 0;
  /// The Clock's reading at the series' time 0.
  uint64_t origin_ = 0;
  Pace pace_;
  size_t turn_ = 0;
  Series series_;
};

}  // namespace rdmascope::datapath
