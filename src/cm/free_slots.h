#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace rdmascope::cm {

/// Gives out slots from 0 up, and then the one that has been free for longest. A made-up QP number
/// goes with its slot, and a peer whose kernel has yet to finish the old connection would reject
/// the new one as stale.
class FreeSlots {
 public:
  explicit FreeSlots(size_t capacity) : ring_(capacity), count_(capacity) {
    std::iota(ring_.begin(), ring_.end(), size_t{0});
  }

  bool empty() const { return count_ == 0; }
  bool are_all_free() const { return count_ == ring_.size(); }

  size_t take() {
    const size_t slot = ring_[oldest_];
    oldest_ = (oldest_ + 1) % ring_.size();
    --count_;
    return slot;
  }
  void give_back(size_t slot) { ring_[(oldest_ + count_++) % ring_.size()] = slot; }

 private:
  std::vector<size_t> ring_;
  size_t oldest_ = 0;
  size_t count_;
};

}  // namespace rdmascope::cm
