#include "stats/recorder.h"

namespace rdmascope::stats {

void Recorder::merge(const Recorder& other) {
  sums_.sum += other.sums_.sum;
  sums_.squares += other.sums_.squares;
  sums_.min = std::min(sums_.min, other.sums_.min);
  sums_.max = std::max(sums_.max, other.sums_.max);
  failed_ += other.failed_;
  cover(other.first_start_, other.last_end_);
  if (other.sums_.min > other.sums_.max) return;
  for (size_t bucket = bucket_of(other.sums_.min); bucket <= bucket_of(other.sums_.max); ++bucket) {
    buckets_[bucket] += other.buckets_[bucket];
  }
}

Distribution Recorder::distribution() const {
  if (sums_.min > sums_.max) return {};
  Distribution samples{.sum = sums_.sum, .min = sums_.min, .max = sums_.max};
  for (size_t bucket = bucket_of(sums_.min); bucket <= bucket_of(sums_.max); ++bucket) {
    if (buckets_[bucket] == 0) continue;
    samples.count += buckets_[bucket];
    samples.buckets.emplace_hint(samples.buckets.end(), bucket_low(bucket), buckets_[bucket]);
  }
  // Taken about the mean's whole part in integers first, so that nothing cancels.
  const Uint128 whole = sums_.sum / samples.count;
  const Uint128 rest = sums_.sum % samples.count;
  samples.squared_deviations =
      static_cast<long double>(sums_.squares - whole * (sums_.sum + rest)) -
      static_cast<long double>(rest * rest) / samples.count;
  return samples;
}

}  // namespace rdmascope::stats
