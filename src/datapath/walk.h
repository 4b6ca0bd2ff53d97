#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "base/clock.h"

namespace rdmascope::datapath {

/// Where a message is, in registered memory.
struct Spot {
  uint64_t address = 0;
  uint32_t key = 0;

  std::byte* data() const { return reinterpret_cast<std::byte*>(address); }
};

/// Memory regions of one size that follow each other in memory, with evenly spaced places in each.
struct WorkingSet {
  uint64_t address = 0;
  /// One for each region.
  const uint32_t* keys = nullptr;
  uint32_t regions = 1;
  uint64_t region_bytes = 0;
  uint64_t stride = 1;

  uint64_t places() const { return regions * (region_bytes / stride); }
  /// Successive places are in successive regions.
  Spot spot(uint64_t place) const {
    const uint64_t region = place % regions;
    return {address + region * region_bytes + place / regions * stride, keys[region]};
  }
};

/// The way that one queue's messages take through a working set. It follows from their numbers
/// alone, so both ends know where each message is.
class Walk {
 public:
  struct Order {
    bool is_random = false;
    /// No two queues share a place, and none comes back to one before it has been to all its own.
    bool is_exclusive = false;
  };

  Walk() = default;
  /// For one of `queues`. An exclusive walk needs a place for each.
  Walk(const WorkingSet& set, Order order, uint32_t queue, uint32_t queues)
      : set_(set),
        order_(order),
        queue_(queue),
        queues_(queues),
        places_(order.is_exclusive ? set.places() / queues * queues : set.places()) {
    if (!order.is_random || !order.is_exclusive) return;
    // Steps of the golden ratio scatter best, and one without a common factor misses no place.
    for (step_ = scaled(kGoldenRatio, cycle()); std::gcd(step_, cycle()) != 1;) ++step_;
  }

  explicit operator bool() const { return places_ > 0; }
  /// The messages after which an exclusive walk repeats.
  uint64_t cycle() const { return places_ / queues_; }

  Spot at(uint64_t number) const {
    if (step_ != 1) number = static_cast<uint64_t>(Uint128{number} * step_ % cycle());
    const uint64_t turn = number * queues_ + queue_;
    if (!order_.is_random || order_.is_exclusive) return set_.spot(turn % places_);
    uint64_t hash = (turn + 1) * kGoldenRatio;
    hash = (hash ^ hash >> 32) * kGoldenRatio;
    return set_.spot(scaled((hash ^ hash >> 29) * kGoldenRatio, places_));
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  static uint64_t scaled(uint64_t fraction, uint64_t whole) {
    return static_cast<uint64_t>(Uint128{fraction} * whole >> 64);
  }

  WorkingSet set_;
  Order order_;
  uint32_t queue_ = 0;
  uint32_t queues_ = 1;
  uint64_t places_ = 0;
  uint64_t step_ = 1;
};

}  // namespace rdmascope::datapath
