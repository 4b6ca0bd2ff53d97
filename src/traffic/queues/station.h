#pragma once

#include "traffic/queues/receive_queue.h"
#include "traffic/queues/region.h"
#include "traffic/queues/sender.h"
#include "verbs/completion_queues.h"
#include "verbs/queue_pair.h"

namespace rdmascope::traffic {

/// A QP with its buffers and counts.
struct alignas(64) Lane {
  std::optional<Sender> sender;
  ReceiveQueue* receives = nullptr;
  // In the current pass.
  uint64_t completed = 0;
  uint64_t arrived = 0;
  /// The number of the next message from this end, and from the peer.
  uint64_t next_own = 0;
  uint64_t next_peers = 0;

  /// In a ping-pong of WRITEs. Clearing the marker itself would contend with the device.
  uint8_t last_marker = 0;

  uint32_t peer = 0;
  /// Among the QPs to that peer; the same on both ends.
  uint32_t index = 0;
  /// For this end's requests, and for the peer's.
  Slots own;
  Slots target;
  verbs::Qp qp;
};

/// All that one thread uses of the device. Make it on that thread, which places its memory.
class Station {
 public:
  struct Setting {
    const Plan& plan;
    Side side;
    size_t peers;
    const verbs::Device& device;
    ibv_pd& pd;
    uint32_t inline_bytes;
    const Stop& stop;
  };

  /// It takes every QP whose index is `thread`, modulo the threads.
  Station(const Setting& setting, size_t thread);

  std::span<Lane> lanes() { return lanes_; }
  verbs::CompletionQueues& completions() { return *completions_; }
  /// The key with which the peer reaches the lanes' `target`, or 0 if it has no need to.
  uint32_t remote_key() const;

  /// Call these for each lane, once its QP is joined.
  void start_receiving(Lane& lane);
  void aim(Lane& lane, const Destination& destination);

  /// The lane of a receive that succeeded.
  Lane& receiver_of(const ibv_wc& completion) {
    return by_number_.empty() ? lanes_[WorkId{completion.wr_id}.lane()]
                              : lane_numbered(completion.qp_num);
  }
  /// Throws for the first of `failed` and the completions behind it that is a cause, not a flush.
  [[noreturn]] void throw_failure(std::span<const ibv_wc> failed);

 private:
  void make_regions();
  void make_lanes(size_t thread, uint32_t shared_depth);
  void make_receive_queues(uint32_t shared_depth);
  Lane& lane_numbered(uint32_t qp_number);

  Setting setting_;
  size_t lane_count_;
  std::optional<Region> own_;
  std::optional<Region> target_;
  std::optional<verbs::CompletionQueues> completions_;
  verbs::Srq srq_;
  std::vector<ReceiveQueue> receive_queues_;
  std::vector<Lane> lanes_;
  /// With an SRQ and several QPs, only its QP's number tells whose a receive is.
  std::vector<std::pair<uint32_t, Lane*>> by_number_;
};

}  // namespace rdmascope::traffic
