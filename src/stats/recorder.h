#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "stats/buckets.h"
#include "stats/distribution.h"

namespace rdmascope::stats {

/// Takes one thread's samples of one step, without allocating. It holds 58 KiB however many.
class Recorder {
 public:
  /// One operation that succeeded, between two readings of the Clock.
  void record(uint64_t start, uint64_t end) {
    cover(start, end);
    add(end > start ? end - start : 0);
  }
  /// A sample that leaves the span as it is.
  void add(uint64_t value) {
    ++buckets_[bucket_of(value)];
    sums_.add(value);
  }
  /// As add() for each of `items`, but the sums stay in registers.
  template <typename Items, typename ValueOf>
  void add_each(const Items& items, ValueOf value_of) {
    Sums sums = sums_;
    uint64_t* const buckets = buckets_.data();
    for (const auto& item : items) {
      const uint64_t value = value_of(item);
      ++buckets[bucket_of(value)];
      sums.add(value);
    }
    sums_ = sums;
  }
  /// Widens the span.
  void cover(uint64_t start, uint64_t end) {
    first_start_ = std::min(first_start_, start);
    last_end_ = std::max(last_end_, end);
  }
  /// Operations that failed. They are never samples.
  void fail(uint64_t operations = 1) { failed_ += operations; }

  /// Adds another thread's.
  void merge(const Recorder& other);

  Distribution distribution() const;
  uint64_t failed() const { return failed_; }
  /// From the first start to the last end.
  uint64_t span() const { return last_end_ > first_start_ ? last_end_ - first_start_ : 0; }

 private:
  struct Sums {
    Uint128 sum = 0;
    Uint128 squares = 0;
    uint64_t min = std::numeric_limits<uint64_t>::max();
    uint64_t max = 0;

    void add(uint64_t value) {
      sum += value;
      squares += Uint128{value} * value;
      min = std::min(min, value);
      max = std::max(max, value);
    }
  };

  Sums sums_;
  uint64_t first_start_ = std::numeric_limits<uint64_t>::max();
  uint64_t last_end_ = 0;
  uint64_t failed_ = 0;
  std::vector<uint64_t> buckets_ = std::vector<uint64_t>(kBucketCount);
};

}  // namespace rdmascope::stats
