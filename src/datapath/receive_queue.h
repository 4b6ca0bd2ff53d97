#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "datapath/region.h"
#include "datapath/walk.h"

namespace rdmascope::datapath {

/// Keeps the receives of one QP, or of an SRQ, posted.
class ReceiveQueue {
 public:
  struct Shape {
    uint32_t qp_index = 0;
    uint32_t depth = 1;
    uint32_t bytes = 0;
    Slots slots;
    /// Each receive has a slot of its own. Otherwise they take the first `turns` in turn,
    /// since a device writes more slowly to one cache line over and over.
    bool keeps_data = false;
    uint32_t turns = 1;
    /// A receive of no bytes has a range all the same.
    bool has_empty_range = false;
    /// The QPs that take from it.
    uint32_t sharers = 1;
    /// The receives in one post; by default fitted to the depth.
    std::optional<uint32_t> batch;
    /// In place of the slots. To keep its data it must be exclusive, with `depth` places or more.
    Walk walk;
  };

  /// Give it either a QP or an SRQ.
  ReceiveQueue(ibv_qp* qp, ibv_srq* srq, const Shape& shape);

  void post_all();
  /// The receives that each of its QPs can count on, though some wait to be posted as a batch.
  uint32_t assured() const { return (shape_.depth + 1 - batch_) / shape_.sharers; }
  /// Where the receive with this slot in its id has its data, in a queue that keeps it.
  std::byte* data(uint32_t slot) const { return spot_of(slot).data(); }
  /// Posts one again, at once.
  void repost(uint32_t slot);
  /// Posts them again a batch at a time. Not for a queue that keeps its data.
  void consumed(uint32_t receives = 1) {
    while (receives >= until_refill_) {
      receives -= std::exchange(until_refill_, batch_);
      post_anywhere(batch_);
    }
    until_refill_ -= receives;
  }

 private:
  Spot spot_of(uint64_t slot) const {
    return shape_.walk ? shape_.walk.at(slot) : Spot{shape_.slots.address(slot), shape_.slots.key};
  }
  void aim(ibv_recv_wr& request, uint64_t slot) const;
  void post_into(uint32_t slot);
  /// At most a batch.
  void post_anywhere(uint32_t count);
  void post(ibv_recv_wr* first);

  uint32_t batch_;
  uint32_t until_refill_ = batch_;
  ibv_qp* qp_;
  ibv_srq* srq_;
  Shape shape_;
  /// Chains of one batch each, and where the next one ends.
  std::vector<ibv_recv_wr> chain_;
  std::vector<ibv_sge> ranges_;
  size_t end_ = batch_;
  uint64_t walked_ = 0;
};

}  // namespace rdmascope::datapath
