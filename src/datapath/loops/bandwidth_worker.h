#pragma once

#include <vector>

#include "base/json.h"
#include "datapath/loops/worker.h"
#include "result/details.h"

namespace rdmascope::datapath {

/// Counts by interval, in fixed memory: when a run outgrows it, the interval doubles.
class Series {
 public:
  /// `capacity` is even.
  Series(uint64_t interval_ns, size_t capacity) : interval_(interval_ns), counts_(capacity) {}

  /// Spreads them evenly over the time after `from`, up to `to`.
  void add(uint64_t from, uint64_t to, uint64_t count);
  /// When the interval that holds `time` ends.
  uint64_t end_of_interval(uint64_t time) const { return (time / interval_ + 1) * interval_; }
  /// The other started with the same interval.
  void merge(const Series& other);

  /// The intervals that cover `elapsed_ns`, of which the last may be shorter. They are made long
  /// enough to hold `fewest` on average, since a few whole messages make a ragged series.
  result::MessageSeries describe(uint64_t elapsed_ns, uint64_t fewest = 0) const;
  /// Adds what describe() gave on another host.
  void merge(const result::MessageSeries& described);

 private:
  void coarsen();
  void add_all(uint64_t interval, const std::vector<uint64_t>& counts);

  uint64_t interval_;
  std::vector<uint64_t> counts_;
};

/// An empty series, the same on every thread and on both ends.
Series blank_series(const Workload& work);

/// What a series that is fitted to the run should hold in each interval.
uint64_t fewest_in_an_interval(const Workload& work);

/// The loop of `bandwidth`: it keeps the send queues full, and the receive queues.
class BandwidthWorker : public Worker {
 public:
  explicit BandwidthWorker(const Setting& setting)
      : Worker(setting), series_(blank_series(work_)) {}

  void run(PassState& state) override;
  void start_over() override {
    Worker::start_over();
    series_ = blank_series(work_);
  }
  /// Of the quiet passes: this thread's completions on RC, and otherwise its arrivals.
  const Series& series() const { return series_; }

 private:
  /// A gated loop posts only what the pace and the peer's credit allow.
  template <bool kGated, bool kMayBeWatched>
  void loop();
  template <bool kGated, bool kMayBeWatched>
  void take_all(std::span<const ibv_wc> found, uint64_t now);
  void watch(uint64_t counted, uint64_t now);
  void take_checked(QpState& qp, const ibv_wc& completion);
  void post_due(uint64_t now);
  uint32_t within_credit(QpState& qp, uint32_t wanted, uint64_t now) const;
  void check_time(uint64_t now);
  bool add_to_series();
  void cut_short();
  void finish_qp(QpState& qp);
  void finish_sending();
  void idle();
  uint64_t receives_due(const QpState& qp) const;
  bool has_received_all(Duration silence);
  Duration longest_delay() const;

  PassState* state_ = nullptr;
  size_t busy_qps_ = 0;
  bool is_receiving_ = false;
  bool heard_peer_ = false;
  bool is_paced_ = false;
  bool is_gated_ = false;
  /// Messages that count and are not yet in the series, which has those up to `counted_until_`.
  uint64_t uncounted_ = 0;
  uint64_t counted_until_ = 0;
  uint64_t last_counted_ = 0;
  /// The messages still to complete before the rate is steady.
  uint64_t filling_ = 0;
  uint64_t next_check_ = 0;
  uint64_t next_boundary_ = 0;
  uint64_t deadline_ = 0;
  /// The Clock's reading at the series' time 0.
  uint64_t origin_ = 0;
  size_t turn_ = 0;
  Series series_;
};

}  // namespace rdmascope::datapath
