#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/units.h"
#include "result/result.h"

namespace rdmascope::cm {

/// How a sustained load fell behind, as far as its percentiles do not show it.
struct Lag {
  /// The rise in latency from a backlog that was still growing at the end.
  uint64_t backlog_growth_ns = 0;
  /// The connections that were due or under way when the load was cut short.
  uint64_t unfinished = 0;
  uint64_t longest_unfinished_ns = 0;

  void merge(const Lag& other) {
    backlog_growth_ns = std::max(backlog_growth_ns, other.backlog_growth_ns);
    unfinished += other.unfinished;
    longest_unfinished_ns = std::max(longest_unfinished_ns, other.longest_unfinished_ns);
  }

  /// `finished` holds the latencies of the connections that were made.
  void warn(const stats::Recorder& finished, result::Result& result) const {
    if (backlog_growth_ns > 0) {
      result.warn(fmt::format(
          "connections fell due faster than they were made, so the backlog grew by {} and "
          "full_connect depends on the run's length; lower --rate, or find one with --rate max",
          format_time(backlog_growth_ns)));
    }
    if (unfinished > 0 && longest_unfinished_ns > finished.distribution().percentile(99)) {
      result.warn(fmt::format(
          "the run ended with {} unfinished after up to {}, which no figure shows; the true tail "
          "is longer, and the true rate lower",
          format_count(unfinished, "connection"), format_time(longest_unfinished_ns)));
    }
  }
};

}  // namespace rdmascope::cm
