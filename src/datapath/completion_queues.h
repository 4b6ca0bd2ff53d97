#pragma once

#include <span>
#include <vector>

#include "base/stop.h"
#include "verbs/handles.h"

namespace rdmascope::datapath {

/// One thread's completion queues, polled as one: as many as the device's limit makes necessary.
/// Destroy the QPs first.
class CompletionQueues {
 public:
  struct Demand {
    size_t qps = 1;
    /// What one QP can have outstanding, and what any of them can bring from an SRQ.
    uint64_t entries_per_qp = 1;
    uint64_t shared_entries = 0;
    bool sleeps = false;
  };

  /// `most_entries` is the device's max_cqe, which must hold at least one QP's.
  CompletionQueues(ibv_context& context, uint64_t most_entries, const Demand& demand);

  /// The CQ for the QP of this index.
  ibv_cq& for_qp(size_t index) const { return *queues_.at(index / qps_per_queue_); }

  /// Fills the start of `completions` from the next CQ that has any, and gives that part.
  std::span<const ibv_wc> poll(std::span<ibv_wc> completions) {
    if (only_ == nullptr) return poll_in_turn(completions);
    return poll_one(*only_, completions);
  }

  bool can_sleep() const { return channel_ != nullptr; }
  /// For a Demand that sleeps. Call it after a poll that found nothing, and poll again after it.
  /// It returns when there may be a completion, or at the deadline.
  void sleep(Deadline deadline, const Stop& stop);

 private:
  static std::span<const ibv_wc> poll_one(ibv_cq& cq, std::span<ibv_wc> completions) {
    const int polled = ibv_poll_cq(&cq, static_cast<int>(completions.size()), completions.data());
    if (polled < 0) [[unlikely]] {
      throw_unpollable();
    }
    return completions.first(static_cast<size_t>(polled));
  }
  std::span<const ibv_wc> poll_in_turn(std::span<ibv_wc> completions);
  [[noreturn]] static void throw_unpollable();

  ibv_cq* only_ = nullptr;
  verbs::CompletionChannel channel_;
  std::vector<verbs::Cq> queues_;
  std::vector<ibv_cq*> unarmed_;
  size_t qps_per_queue_;
  size_t next_ = 0;
};

}  // namespace rdmascope::datapath
