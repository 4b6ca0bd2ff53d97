#pragma once

#include <functional>

#include "base/deadline.h"
#include "result/figure.h"
#include "result/result.h"

namespace rdmascope::benchmarks::connect {

/// A bound on a latency distribution, such as p99<50ms.
struct Limit {
  std::string statistic;  // as typed, for messages
  Duration bound{};
  result::Statistic which = result::Statistic::p99;

  /// Throws a usage error that names --limit.
  static Limit parse(const std::string& text);

  uint64_t value_of(const stats::Distribution& samples) const {
    return static_cast<uint64_t>(statistic_of(samples, which));
  }
  bool holds_for(const stats::Distribution& samples) const {
    return samples.count > 0 && value_of(samples) < nanoseconds(bound);
  }
};

/// The samples of full_connect; none if it did not run.
stats::Distribution latencies_of(const result::Result& result);

/// Runs a sustained load at `rate`, which gives up once it is `longest_delay` behind.
using Trial = std::function<void(uint64_t rate, Duration longest_delay, result::Result& into)>;

/// Doubles the rate until `limit` breaks, a connection fails or a backlog grows, then halves the
/// gap down to 5%.
/// `result` gets every trial as details.curve, and the steps of the best one that held.
void search_rate(const Limit& limit, Duration trial_length, result::Result& result,
                 const Trial& trial);

}  // namespace rdmascope::benchmarks::connect
