#include "stats/recorder.h"

#include <cmath>

namespace rdmascope::stats {

void Distribution::merge(const Distribution& other) {
  if (other.count == 0) return;
  if (count == 0) {
    *this = other;
    return;
  }
  const long double gap = other.mean() - mean();
  squared_deviations +=
      other.squared_deviations + gap * gap * count * other.count / (count + other.count);
  count += other.count;
  sum += other.sum;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  for (const auto& [low, samples] : other.buckets) buckets[low] += samples;
}

double Distribution::mean() const {
  return count == 0 ? 0 : static_cast<double>(sum) / static_cast<double>(count);
}

double Distribution::standard_deviation() const {
  return count < 2 ? 0 : static_cast<double>(std::sqrt(squared_deviations / (count - 1)));
}

uint64_t Distribution::percentile(double percent) const {
  // In integers: 99.9 / 100 * 1000 is a hair over 999 in floating point.
  constexpr uint64_t kWhole = 100'000'000;
  const auto share = static_cast<uint64_t>(std::llround(percent * 1e6));
  const auto rank = static_cast<uint64_t>((Uint128{count} * share + kWhole - 1) / kWhole);
  if (rank <= 1) return min;
  if (rank >= count) return max;
  uint64_t seen = 0;
  for (const auto& [low, samples] : buckets) {
    seen += samples;
    if (seen >= rank) return std::max(min, std::min(low + bucket_width(low) / 2, max));
  }
  return max;
}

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
