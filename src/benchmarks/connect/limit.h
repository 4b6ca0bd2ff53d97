#pragma once

#include <string>

#include "base/deadline.h"
#include "result/statistic.h"

namespace rdmascope::benchmarks::connect {

/// A bound on a latency distribution, such as p99<50ms.
struct Limit {
  std::string statistic;  // as typed, for messages
  Duration bound{};
  result::Statistic which = result::Statistic::p99;

  /// Throws a usage error that names --limit.
  static Limit parse(const std::string& text);

  uint64_t value_of(const stats::Distribution& samples) const;
  bool holds_for(const stats::Distribution& samples) const {
    return samples.count > 0 && value_of(samples) < nanoseconds(bound);
  }
};

}  // namespace rdmascope::benchmarks::connect
