#pragma once

#include "datapath/perftest/bandwidth_loop.h"

// perftest's definitions, on which sites have set their thresholds.
namespace rdmascope::compat::perftest {

/// The best rate from any post to any completion of its messages or later ones, in messages a
/// second. 0 for an empty timeline.
double peak_rate(const datapath::perftest::Timeline& timeline);

/// In the unit of its samples.
struct LatencyFigures {
  /// There must be at least four.
  explicit LatencyFigures(std::vector<double> samples);

  /// Sorted, and without the two slowest. The rest but `max` and the percentiles are of these.
  std::vector<double> kept;
  double min = 0;
  /// The second slowest.
  double max = 0;
  double median = 0;
  double mean = 0;
  /// Each deviation is cut to a whole number first.
  double deviation = 0;
  double p99 = 0;
  double p999 = 0;
};

/// The whole host's CPU time, from /proc/stat.
struct CpuTimes {
  uint64_t user = 0;
  uint64_t idle = 0;

  static CpuTimes now();
  /// User time as a percentage of user and idle time.
  double percent_since(const CpuTimes& earlier) const;
};

}  // namespace rdmascope::compat::perftest
