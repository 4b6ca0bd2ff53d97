#include "stats/distribution.h"

#include <algorithm>
#include <cmath>

#include "stats/buckets.h"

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

}  // namespace rdmascope::stats
