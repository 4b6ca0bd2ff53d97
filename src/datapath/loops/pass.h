#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "datapath/qp_group.h"
#include "datapath/sender.h"
#include "host/threads.h"

namespace rdmascope::datapath {

enum class Condition { warm_up, quiet, churn };
constexpr size_t kConditions = 3;

/// A stretch of traffic that both ends start together and finish before the next.
struct Pass {
  Condition condition = Condition::quiet;
  /// To each peer, over all QPs. It ends with these, or with its duration if that is not 0.
  uint64_t messages = SendWindow::kEndless;
  Duration duration{};
  /// How long this condition has been measured before.
  uint64_t earlier_ns = 0;
  FIELDS(condition, messages, duration, earlier_ns)

  /// The messages of the QP with this index.
  uint64_t share(size_t index, size_t qps) const {
    return messages == SendWindow::kEndless ? messages : host::share_of(messages, index, qps);
  }
};

/// What the threads of one pass share. An end that leads tells its peer how many messages each QP
/// has sent, once all have completed; only that lets a receiver know the end of a timed pass.
class PassState {
 public:
  /// The last of `senders` threads to call finish_sending() runs `tell_peers`.
  PassState(const Pass& pass, size_t qps, size_t senders, std::function<void()> tell_peers)
      : pass_(pass), qps_(qps), senders_(senders), tell_peers_(std::move(tell_peers)) {}

  const Pass& pass() const { return pass_; }

  void finish_sending() {
    if (senders_.fetch_sub(1, std::memory_order_acq_rel) == 1) tell_peers_();
  }
  size_t senders() const { return senders_.load(std::memory_order_relaxed); }

  /// For a pass without an end of its own. A worker asks it every 50 ms or so.
  void end_when(std::function<bool()> is_over) { is_over_ = std::move(is_over); }
  bool is_over() const { return is_over_ && is_over_(); }

  /// The peers have finished, having sent so many on each QP, one peer after another.
  void peer_sent(std::vector<uint64_t> messages) {
    sent_by_peer_ = std::move(messages);
    peer_has_finished_.store(true, std::memory_order_release);
  }
  bool peer_has_finished() const { return peer_has_finished_.load(std::memory_order_acquire); }
  /// The most that can come to the QP with this index, which is exact once the peer has finished.
  uint64_t expected(size_t index, size_t peer = 0) const {
    return peer_has_finished() ? sent_by_peer_[peer * qps_ + index] : pass_.share(index, qps_);
  }

 private:
  Pass pass_;
  size_t qps_;
  std::atomic<size_t> senders_;
  std::function<void()> tell_peers_;
  std::function<bool()> is_over_;
  std::atomic<bool> peer_has_finished_ = false;
  std::vector<uint64_t> sent_by_peer_;
};

/// What one end did, in a pass or in several.
struct PassCounts {
  PassCounts() = default;
  explicit PassCounts(size_t qps) : completed(qps), arrived(qps) {}

  // By the QP's index, over all peers.
  std::vector<uint64_t> completed;
  std::vector<uint64_t> arrived;
  /// Of the messages that completed, by the entry of a mix.
  std::vector<uint64_t> by_entry;
  /// From the first post to the last completion, and from before the peer's first post to the last
  /// arrival.
  uint64_t sending_ns = 0;
  uint64_t receiving_ns = 0;
  /// The threads' CPU time, and how long they were at work: a receiver starts before the window.
  uint64_t cpu_ns = 0;
  uint64_t cpu_span_ns = 0;
  /// Of one pass, by this end's Clock. Either is 0 if there was none.
  uint64_t first_post = 0;
  uint64_t last_arrival = 0;
  FIELDS(completed, arrived, by_entry, sending_ns, receiving_ns, cpu_ns, cpu_span_ns, first_post,
         last_arrival)

  /// Of a later pass, and of another peer in the same pass.
  void add(const PassCounts& other);
  void add_concurrent(PassCounts other);
  /// An unreliable send completes when it leaves, so its arrival may be what ends the window.
  uint64_t window_ns(const Workload& work) const {
    return std::max(sending_ns, work.transport.is_reliable ? 0 : receiving_ns);
  }
};

/// Adds to `by_entry` what these QPs have completed in their current pass.
void count_entries(const Workload& work, std::span<const QpState> qps, PassCounts& counts);

/// Bounds on how far a peer's Clock is ahead of this one.
struct ClockOffset {
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;

  /// The peer read its Clock between two readings of this one.
  void narrow(uint64_t asked, uint64_t peers, uint64_t answered) {
    least = std::max(least, static_cast<int64_t>(peers - answered));
    most = std::min(most, static_cast<int64_t>(peers - asked));
  }
  uint64_t uncertainty_ns() const {
    return most > least ? static_cast<uint64_t>(most) - static_cast<uint64_t>(least) : 0;
  }
};

/// Sets each end's `receiving_ns` to the time from the other's first post to its own last arrival.
/// It errs on the long side, so that no figure is more than the link carried.
void time_arrivals(PassCounts& own, PassCounts& peers, const ClockOffset& offset);

/// What went over one QP, in both directions.
struct QpTotal {
  uint64_t messages = 0;
  uint64_t window_ns = 0;
};

/// All the passes of one condition.
struct Totals {
  explicit Totals(size_t qps) : own(qps), peers(qps) {}

  PassCounts own;
  /// Only a client has it, and only for the passes that finished.
  PassCounts peers;
  /// Likewise: by peer, and then by the QP's index.
  std::vector<std::vector<QpTotal>> by_qp;
  uint64_t elapsed_ns = 0;
  /// By how much time_arrivals() may have lengthened it.
  uint64_t uncertainty_ns = 0;
  bool is_complete = true;
};

/// The messages that count, by QP: those that completed on RC, and otherwise those that arrived.
std::vector<uint64_t> delivered(const Workload& work, const PassCounts& source,
                                const PassCounts& sink);

/// Of so many of an end's messages that count, which for a mix are all that completed.
uint64_t bytes_of(const Workload& work, const PassCounts& source, uint64_t messages);

/// The messages that one end posted and that count, and the window that they took.
struct Delivery {
  uint64_t messages = 0;
  uint64_t bytes = 0;
  uint64_t window_ns = 0;
};
Delivery direction_of(const Workload& work, const PassCounts& source, const PassCounts& sink);

uint64_t sum_of(const std::vector<uint64_t>& counts);

}  // namespace rdmascope::datapath
