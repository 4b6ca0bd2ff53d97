#pragma once

#include <vector>

#include "base/json.h"
#include "result/details.h"

namespace rdmascope::datapath {

/// Counts by interval, in fixed memory: when a run outgrows it, the interval doubles.
class Series {
 public:
  /// `capacity` is even.
  Series(uint64_t interval_ns, size_t capacity) : interval_(interval_ns), counts_(capacity) {}

  /// Spreads them evenly over the time after `from`, up to `to`.
  void add(uint64_t from, uint64_t to, uint64_t count);
  /// When the interval that holds `time` ends.
  uint64_t end_of_interval(uint64_t time) const { return (time / interval_ + 1) * interval_; }
  /// The other started with the same interval.
  void merge(const Series& other);

  /// The intervals that cover `elapsed_ns`, of which the last may be shorter. They are made long
  /// enough to hold `fewest` on average, since a few whole messages make a ragged series.
  result::MessageSeries describe(uint64_t elapsed_ns, uint64_t fewest = 0) const;
  /// Adds what describe() gave on another host.
  void merge(const result::MessageSeries& described);

 private:
  void coarsen();
  void add_all(uint64_t interval, const std::vector<uint64_t>& counts);

  uint64_t interval_;
  std::vector<uint64_t> counts_;
};

}  // namespace rdmascope::datapath
