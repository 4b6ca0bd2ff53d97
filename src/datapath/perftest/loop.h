#pragma once

#include <functional>

#include "base/clock.h"
#include "datapath/loops/waiter.h"
#include "datapath/qp_group.h"

// The loops for a peer that may be perftest. Such a peer says nothing while a run lasts, so each
// end counts and times by itself, and by perftest's definitions.
namespace rdmascope::datapath::perftest {

/// How much one run sends.
struct Amount {
  /// For each QP. Without any, it lasts `duration`, and counts all but a `margin` at each end.
  uint64_t messages = 0;
  Duration duration{};
  Duration margin{};

  bool is_timed() const { return messages == 0; }
  Duration window() const { return duration - 2 * margin; }
};

/// What the two loops share: the edges of a timed run, and the deadlines.
class Loop {
 public:
  struct Setting {
    QpGroup& group;
    Duration timeout;
    bool is_software_device;
    /// Whether the peer has left, or waits at the step after the run. It is asked in a silence.
    std::function<bool()> peer_has_moved_on;
    /// Called as a timed run's window opens, and as it closes.
    std::function<void()> at_window_edge;
    std::optional<uint16_t> poll_batch;
  };

  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

 protected:
  enum class Phase { before_window, in_window, after_window, over };

  explicit Loop(Setting setting);
  ~Loop() = default;

  /// `usual_gap` is what the pace, or the slowest link, may put between two completions.
  void begin(const Amount& amount, Duration usual_gap);
  Duration transfer_time(double bytes) const;
  /// Call it at the first post or the first arrival, whichever starts a timed run here.
  void start_timer(uint64_t now);
  /// Call it before adding to `counted_` what was seen at `now`.
  void note_progress(uint64_t now) {
    if (now >= next_edge_) [[unlikely]] {
      pass_edges(now);
    }
    last_progress_ = now;
    waiter_.progressed();
  }
  /// Idles once, and now and then gives the length of the silence.
  Duration idle(uint64_t wake_at = UINT64_MAX) {
    const Duration silence = waiter_.idle(std::min(wake_at, next_edge_));
    if (silence > 0ns) pass_edges(Clock::now());
    return silence;
  }
  /// A timed run whose traffic stopped well before the end of its window has failed, or stalls.
  bool has_filled_window() const { return last_progress_ + nanoseconds(grace_) >= window_end_; }
  bool is_over() const { return phase_ == Phase::over && has_filled_window(); }
  /// Whether, after such a silence, no more will come from the peer.
  bool peer_has_stopped(Duration silence) const {
    return silence > grace_ && setting_.peer_has_moved_on();
  }
  /// Throws if the silence is too long, or if what is `awaited` is the peer's and it has stopped.
  void require_traffic(Duration silence, const char* awaited, bool is_peers) const;
  /// Throws if a timed run's window was empty.
  uint64_t counted_in_window() const;

  std::span<const ibv_wc> poll() { return queues_.poll(completions_); }
  void require_success(const ibv_wc& completion, std::span<const ibv_wc> among) {
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      group_.throw_failure({&completion, among.data() + among.size()});
    }
  }
  void require_size(const ibv_wc& receive) const {
    if (receive.byte_len != received_bytes_) [[unlikely]] {
      throw_other_size(receive.byte_len);
    }
  }

  QpGroup& group_;
  const Workload& work_;
  const Side side_;
  const Stop& stop_;
  const std::span<QpState> qps_;
  Amount amount_;
  Phase phase_ = Phase::before_window;
  /// What a timed run's figure is made of, since it began.
  uint64_t counted_ = 0;
  uint64_t window_end_ = UINT64_MAX;
  Duration silence_limit_{};
  Waiter waiter_;

 private:
  void pass_edges(uint64_t now);
  [[noreturn]] void throw_other_size(uint32_t bytes) const;

  const Setting setting_;
  CompletionQueues& queues_;
  uint32_t received_bytes_ = 0;
  uint64_t next_edge_ = UINT64_MAX;
  uint64_t last_progress_ = 0;
  uint64_t before_window_ = 0;
  uint64_t through_window_ = 0;
  Duration grace_{};
  std::vector<ibv_wc> room_ = std::vector<ibv_wc>(setting_.poll_batch.value_or(64));
  const std::span<ibv_wc> completions_ = room_;
};

}  // namespace rdmascope::datapath::perftest
