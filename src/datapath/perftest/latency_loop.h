#pragma once

#include "datapath/loops/pass.h"
#include "datapath/perftest/loop.h"
#include "stats/recorder.h"

namespace rdmascope::datapath::perftest {

/// One message in flight. Both ends post in turn, or for a READ or an atomic the client alone, and
/// a round trip is the time from one of an end's posts to its next.
class LatencyLoop : public Loop {
 public:
  explicit LatencyLoop(Setting setting) : Loop(std::move(setting)), qp_(qps_.front()) {}

  /// The server makes the first WRITE, and the client the first of all else.
  bool starts() const { return (side_ == Side::server) == is_write(); }
  /// It waits for `pause` before each post.
  void measure(const Amount& amount, Duration pause);

  /// Of the last run, even one that failed. A timed run keeps no times, and any other no window.
  std::span<const uint64_t> post_times() const { return {post_times_.data(), kept_}; }
  const stats::Recorder& round_trips_in_window() const { return round_trips_; }
  using Loop::counted_in_window;

 private:
  bool is_write() const { return work_.op == Operation::write || work_.op == Operation::write_imm; }
  template <bool kByMarker>
  void take_turns(Duration pause);
  template <bool kByMarker>
  bool await_answer();
  template <bool kByMarker>
  void post(Duration pause);
  template <typename Condition>
  bool await(Condition is_met, const char* awaited, bool is_peers);
  bool take_completions();

  QpState& qp_;
  uint64_t posted_ = 0;
  uint64_t answered_ = 0;
  uint64_t arrived_ = 0;
  uint64_t last_post_ = 0;
  std::vector<uint64_t> post_times_;
  size_t kept_ = 0;
  stats::Recorder round_trips_;
};

}  // namespace rdmascope::datapath::perftest
