#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

// Log-linear buckets: exact below 256, then 128 to each doubling, so each is under 0.8% wide.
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

}  // namespace rdmascope::stats
