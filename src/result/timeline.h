#pragma once

#include <optional>

#include "result/result.h"

// What a long run keeps of its time. Its size has a bound, however long the run.
namespace rdmascope::result {

inline constexpr Metric kOutages{"outages", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kLongestOutage{"longest_outage_ns", Unit::nanoseconds, Better::neither,
                                       Merge::highest};
inline constexpr Metric kStalls{"stalls", Unit::count, Better::neither, Merge::sum};
inline constexpr Metric kLongestStall{"longest_stall_ns", Unit::nanoseconds, Better::neither,
                                      Merge::highest};

/// One interval, or several in a row.
struct Interval {
  uint64_t start_ns = 0;
  uint64_t length_ns = 0;
  /// The time that the rates are of; 0 where they are unknown.
  uint64_t measured_ns = 0;
  uint64_t messages = 0;
  double messages_per_second = 0;
  double lowest_messages_per_second = 0;
  /// Percentiles do not add up, so several intervals have the highest of theirs.
  uint64_t p50_ns = 0;
  uint64_t p99_ns = 0;
  uint64_t max_ns = 0;
  /// Side -> a counter that shows trouble -> how far it moved.
  Json counters = Json::object();

  void take_in(const Interval& next);
};

/// The intervals of a run. When it outgrows its rows, each comes to hold twice as many.
class Timeline {
 public:
  static constexpr size_t kMostRows = 720;

  void add(const Interval& interval);
  /// `details.timeline`.
  Json describe() const;
  /// Those of a result, which may be from a file.
  static std::vector<Interval> rows_in(const Result& result);

 private:
  std::vector<Interval> rows_;
  uint64_t in_a_row_ = 1;
  uint64_t in_last_row_ = 0;
};

/// Outages or stalls. It counts them all, and lists the longest.
class Gaps {
 public:
  static constexpr size_t kMostListed = 200;

  /// It has `start_ns` and `length_ns`.
  void add(Json gap);
  void add_unlisted(uint64_t more) { count_ += more; }
  uint64_t count() const { return count_; }
  /// Sets the two metrics, and `details` under the name of the first.
  void write_into(Result& result, const Metric& count, const Metric& longest) const;

 private:
  std::vector<Json> listed_;
  uint64_t count_ = 0;
};

/// The outages or the stalls that a result lists.
std::vector<Json> gaps_in(const Result& result, const Metric& count);

/// Adds to each of `total` its like in `more`. Both go from side to counter to count.
void add_counters(Json& total, const Json& more);

}  // namespace rdmascope::result
