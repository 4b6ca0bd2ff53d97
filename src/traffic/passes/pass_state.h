#pragma once

#include <atomic>

#include "traffic/passes/schedule.h"
#include "traffic/queues/fabric.h"

namespace rdmascope::traffic {

/// What the threads of one pass share. An end that leads tells its peer how many messages each QP
/// has sent, once all have completed; only that lets a receiver know the end of a timed pass.
class PassState {
 public:
  /// `senders` threads will call finish_sending().
  PassState(Session& session, const Plan& plan, const Fabric& fabric, const Pass& pass,
            size_t senders)
      : session_(session), plan_(plan), fabric_(fabric), pass_(pass), senders_(senders) {}

  const Pass& pass() const { return pass_; }

  /// The last thread to call it tells the peers.
  void finish_sending();
  size_t senders() const { return senders_.load(std::memory_order_relaxed); }

  /// Waits until the peer has finished sending.
  void hear_peer();
  bool peer_has_finished() const { return peer_has_finished_.load(std::memory_order_acquire); }
  /// The most that can come to this lane, which is exact once the peer has finished.
  uint64_t expected(const Lane& lane) const {
    return peer_has_finished() ? sent_by_peer_[lane.index] : pass_.share(lane.index, plan_.qps);
  }

 private:
  Session& session_;
  const Plan& plan_;
  const Fabric& fabric_;
  Pass pass_;
  std::atomic<size_t> senders_;
  std::atomic<bool> peer_has_finished_ = false;
  std::vector<uint64_t> sent_by_peer_;
};

}  // namespace rdmascope::traffic
