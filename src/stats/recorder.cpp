#include "stats/recorder.h"

namespace rdmascope::stats {

void Recorder::merge(const Recorder& other) {
  sum_ += other.sum_;
  squares_ += other.squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  failed_ += other.failed_;
  cover(other.first_start_, other.last_end_);
  if (other.min_ > other.max_) return;
  for (size_t bucket = bucket_of(other.min_); bucket <= bucket_of(other.max_); ++bucket) {
    buckets_[bucket] += other.buckets_[bucket];
  }
}

Distribution Recorder::distribution() const {
  if (min_ > max_) return {};
  Distribution samples{.sum = sum_, .min = min_, .max = max_};
  for (size_t bucket = bucket_of(min_); bucket <= bucket_of(max_); ++bucket) {
    if (buckets_[bucket] == 0) continue;
    samples.count += buckets_[bucket];
    samples.buckets.emplace_hint(samples.buckets.end(), bucket_low(bucket), buckets_[bucket]);
  }
  // Taken about the mean's whole part in integers first, so that nothing cancels.
  const Uint128 whole = sum_ / samples.count;
  const Uint128 rest = sum_ % samples.count;
  samples.squared_deviations = static_cast<long double>(squares_ - whole * (sum_ + rest)) -
                               static_cast<long double>(rest * rest) / samples.count;
  return samples;
}

}  // namespace rdmascope::stats
