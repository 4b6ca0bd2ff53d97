#pragma once

#include <atomic>
#include <functional>

#include "datapath/send_window.h"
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

}  // namespace rdmascope::datapath
