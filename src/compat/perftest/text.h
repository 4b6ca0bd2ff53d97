#pragma once

#include "compat/perftest/queue_pairs.h"
#include "datapath/perftest/bandwidth_loop.h"

// perftest's definitions, on which sites have set their thresholds.

// What perftest 25.01 prints, to the space, and its JSON file.

namespace rdmascope::compat::perftest {

/// The best rate from any post to any completion of its messages or later ones, in messages a
/// second. 0 for an empty timestamps.
double peak_rate(const datapath::perftest::Timestamps& timestamps);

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

inline std::string rule() { return std::string(87, '-') + '\n'; }
/// The line that perftest starts with if it will find no peak, or nothing.
std::string peak_notice(const Test& test);
std::string waiting_banner();
std::string settings_text(const Test& test, const Setup& setup);
/// `whose` is "local" or "remote".
std::string addresses_text(const Test& test, const char* whose, const std::vector<Key>& keys);
/// With the rule above it.
std::string heading(const Test& test);

/// One size's figures: as a line of the table, or under --output their mean, and as the `results`
/// of the JSON file.
struct Row {
  std::string text;
  std::string json;
};
Row bandwidth_row(const Test& test, const Report& report, double cpu_percent);
/// `samples` are in the order in which they came, in microseconds or cycles, and halved where
/// perftest halves them.
Row latency_row(const Test& test, uint32_t size, const std::vector<double>& samples);
Row timed_latency_row(const Test& test, uint32_t size, uint64_t round_trips, double cpu_percent);
/// For --report-both. `whose` is "Local" or "Remote".
std::string direction_heading(const Test& test, const char* whose);

std::string json_file(const Test& test, const Setup& setup, const Row& row);

}  // namespace rdmascope::compat::perftest
