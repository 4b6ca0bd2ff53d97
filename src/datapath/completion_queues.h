#pragma once

#include <endian.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/stop.h"
#include "verbs/handles.h"

namespace rdmascope::datapath {

/// A work request's id, which is all that a failed completion tells of it.
struct WorkId {
  static constexpr uint64_t kReceive = uint64_t{1} << 63;

  static constexpr uint64_t for_send(uint32_t qp_index, uint32_t freed) {
    return uint64_t{qp_index} << 32 | freed;
  }
  static constexpr uint64_t for_receive(uint32_t qp_index, uint32_t slot) {
    return kReceive | for_send(qp_index, slot);
  }

  bool is_receive() const { return (value & kReceive) != 0; }
  uint32_t qp_index() const { return static_cast<uint32_t>((value & ~kReceive) >> 32); }
  /// The send queue's slots that this completion frees.
  uint32_t freed() const { return static_cast<uint32_t>(value); }
  /// Of a send: it is the request of a flow control, whose slot is its own.
  bool is_beside_window() const { return freed() == 0; }
  /// Where a receive's data is.
  uint32_t slot() const { return static_cast<uint32_t>(value); }

  uint64_t value;
};

/// The private data by which a request names its QP, and its reading.
inline std::string encode_index(uint32_t index) {
  const uint32_t wire = htobe32(index);
  return {reinterpret_cast<const char*>(&wire), sizeof wire};
}

inline uint32_t decode_index(std::string_view private_data) {
  uint32_t wire = UINT32_MAX;
  if (private_data.size() >= sizeof wire) std::memcpy(&wire, private_data.data(), sizeof wire);
  return be32toh(wire);
}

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
  CompletionQueues(ibv_context& context, uint64_t most_entries, const Demand& demand)
      : qps_per_queue_(std::max<uint64_t>(
            (most_entries - std::min(most_entries, demand.shared_entries)) / demand.entries_per_qp,
            1)) {
    if (demand.sleeps) {
      channel_ = verbs::own<verbs::CompletionChannel>(ibv_create_comp_channel(&context),
                                                      "create a completion channel",
                                                      "ibv_create_comp_channel");
    }
    for (size_t first = 0; first < demand.qps; first += qps_per_queue_) {
      const uint64_t qps = std::min(qps_per_queue_, demand.qps - first);
      const auto entries = static_cast<int>(qps * demand.entries_per_qp + demand.shared_entries);
      unarmed_.push_back(
          queues_.emplace_back(verbs::create_cq(context, entries, channel_.get())).get());
    }
    if (queues_.size() == 1) only_ = queues_.front().get();
  }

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
  void sleep(Deadline deadline, const Stop& stop) {
    // A completion that came before its CQ was armed raises no event, so arming never sleeps.
    if (!unarmed_.empty()) {
      for (ibv_cq* cq : unarmed_) {
        verbs::require(ibv_req_notify_cq(cq, 0), "ask for completion events", "ibv_req_notify_cq");
      }
      unarmed_.clear();
      return;
    }
    if (!stop.wait_for(channel_->fd, deadline)) return;
    ibv_cq* cq = nullptr;
    void* unused = nullptr;
    verbs::require(ibv_get_cq_event(channel_.get(), &cq, &unused), "read a completion event",
                   "ibv_get_cq_event");
    ibv_ack_cq_events(cq, 1);
    unarmed_.push_back(cq);
  }

 private:
  static std::span<const ibv_wc> poll_one(ibv_cq& cq, std::span<ibv_wc> completions) {
    const int polled = ibv_poll_cq(&cq, static_cast<int>(completions.size()), completions.data());
    if (polled < 0) [[unlikely]] {
      throw_unpollable();
    }
    return completions.first(static_cast<size_t>(polled));
  }

  std::span<const ibv_wc> poll_in_turn(std::span<ibv_wc> completions) {
    for (size_t tried = 0; tried < queues_.size(); ++tried) {
      if (++next_ == queues_.size()) next_ = 0;
      if (const auto found = poll_one(*queues_[next_], completions); !found.empty()) return found;
    }
    return {};
  }

  [[noreturn]] static void throw_unpollable() {
    throw call_error("could not poll a completion queue", calls::kPollCq, EIO);
  }

  ibv_cq* only_ = nullptr;
  verbs::CompletionChannel channel_;
  std::vector<verbs::Cq> queues_;
  std::vector<ibv_cq*> unarmed_;
  size_t qps_per_queue_;
  size_t next_ = 0;
};

}  // namespace rdmascope::datapath
