#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

// Log-linear buckets: exact below 256, then 128 to each doubling, so each is under 0.8% wide.

#include "base/clock.h"

namespace rdmascope::stats {

constexpr unsigned kBucketBits = 7;
constexpr size_t kBucketCount = (64 - kBucketBits + 1) << kBucketBits;

/// log2 of the width of the bucket that holds `value`.
constexpr unsigned bucket_shift(uint64_t value) {
  return 63 - kBucketBits - static_cast<unsigned>(std::countl_zero(value | 1U << kBucketBits));
}

constexpr size_t bucket_of(uint64_t value) {
  const unsigned shift = bucket_shift(value);
  return (size_t{shift} << kBucketBits) + (value >> shift);
}

constexpr uint64_t bucket_low(size_t bucket) {
  const size_t doubling = bucket >> kBucketBits;
  const size_t shift = doubling == 0 ? 0 : doubling - 1;
  return (bucket - (shift << kBucketBits)) << shift;
}

constexpr uint64_t bucket_width(uint64_t low) { return uint64_t{1} << bucket_shift(low); }

/// Finished samples, compactly. Count, sum and extremes are exact; percentiles are within 0.4%.
struct Distribution {
  uint64_t count = 0;
  Uint128 sum = 0;
  long double squared_deviations = 0;  // from the mean, summed
  uint64_t min = 0;
  uint64_t max = 0;
  std::map<uint64_t, uint64_t> buckets;  // a bucket's lowest value -> its samples

  /// As if both had been recorded into one.
  void merge(const Distribution& other);

  // These give 0 when there is no sample.
  double mean() const;
  double standard_deviation() const;
  /// The smallest value that `percent` of the samples do not exceed.
  uint64_t percentile(double percent) const;
};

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
