#pragma once

#include "datapath/loops/pace.h"
#include "datapath/perftest/loop.h"
#include "datapath/qp_group.h"

namespace rdmascope::datapath::perftest {

/// perftest's flow control on iWARP, where a SEND that finds no receive ends the connection. The
/// receiver WRITEs its count of arrivals to the sender, in its own byte order, three times for each
/// depth of its queue. The sender stays less than that depth ahead of the count.
class Credits {
 public:
  /// The workload has flow control, which gives the QP its words and a slot for the WRITE.
  Credits(QpGroup& group, const QpState& qp, const Destination& peers_count);

  /// Both ends count anew for each size.
  void restart();
  /// How many more may be posted, and spend() takes them.
  uint32_t available() const;
  void spend(uint32_t messages) { posted_ += messages; }
  /// Its receive is posted again.
  void note_arrival() {
    ++arrived_;
    tell();
  }
  /// The WRITE has completed.
  void note_told() {
    is_telling_ = false;
    tell();
  }

 private:
  void tell();

  ibv_qp* qp_;
  uint32_t qp_index_;
  uint32_t depth_;
  Slots words_;
  Destination peers_count_;
  // They wrap around.
  uint32_t posted_ = 0;
  uint32_t arrived_ = 0;
  uint32_t told_ = 0;
  bool is_telling_ = false;
};

/// When each post was made, and when each poll found completions, by the Clock.
struct Timestamps {
  struct Poll {
    uint64_t time;
    uint64_t completed;  // so far, over all QPs
  };

  uint32_t batch = 1;
  std::vector<uint64_t> posts;
  std::vector<Poll> polls;
};

/// The messages that make one end's figure, and their time.
struct Throughput {
  uint64_t messages = 0;
  uint64_t elapsed_ns = 0;
  /// Of an unreliable run that is not timed: those that never arrived.
  uint64_t lost = 0;
  /// A receiver saw no time between its first message and its last, and so counts from its start.
  bool came_at_once = false;
  /// Empty unless the run keeps one.
  Timestamps timestamps;
};

/// Keeps the send queues full, and the receive queues.
class BandwidthLoop : public Loop {
 public:
  struct Run {
    Amount amount;
    bool keeps_timestamps = false;
    /// Messages a second, or 0, in bursts of so many batches.
    double rate = 0;
    uint32_t burst_batches = 1;
    /// It goes on where a timed run has left off.
    bool resumes = false;
  };

  /// With flow control, `peers_counts` has a place for each QP.
  BandwidthLoop(Setting setting, std::span<const Destination> peers_counts);

  /// A timed run ends with its queues full, since the peer may have stopped taking messages.
  Throughput measure(const Run& run);

 private:
  void prepare(const Run& run);
  void start(uint64_t now);
  bool is_done() const;
  void take(std::span<const ibv_wc> found, uint64_t now);
  void refill(QpState& qp, uint32_t freed);
  uint32_t post(QpState& qp, uint32_t most);
  void post_allowed();
  bool gives_up(Duration silence) const;

  std::vector<Credits> credits_;
  bool has_started_ = false;
  /// It posts only what the pace and the credits allow.
  bool is_gated_ = false;
  uint64_t to_complete_ = 0;
  uint64_t to_arrive_ = 0;
  uint64_t completed_ = 0;
  uint64_t arrived_ = 0;
  uint64_t start_ = 0;
  uint64_t last_completion_ = 0;
  uint64_t last_arrival_ = 0;
  Pace pace_;
  uint32_t burst_ = 0;
  uint32_t burst_left_ = 0;
  size_t turn_ = 0;
  Timestamps timestamps_;
  /// Where the timestamps goes on; null without one. The posts are in ticks until the run ends.
  uint64_t* next_post_ = nullptr;
  Timestamps::Poll* next_poll_ = nullptr;
};

}  // namespace rdmascope::datapath::perftest
