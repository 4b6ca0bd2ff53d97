#pragma once

#include <cstdint>
#include <map>

#include "base/clock.h"

namespace rdmascope::stats {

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

}  // namespace rdmascope::stats
