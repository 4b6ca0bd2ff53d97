#pragma once

#include <string_view>
#include <vector>

namespace rdmascope::result {

enum class Unit {
  count,
  bytes,
  nanoseconds,
  nanoseconds_per_gib,
  fraction,  // of a whole, so it reads as a percentage
  ratio,
  per_second,
  bytes_per_second,
  bits_per_second,
};

/// Which way is good. `compare` judges only the metrics that have one.
enum class Better { neither, more, less };

/// What a mesh makes of its flows' values.
enum class Merge { none, sum, rate };

/// One number of a result's `metrics`, as its benchmark declares it.
struct Metric {
  std::string_view name;
  Unit unit = Unit::count;
  Better better = Better::neither;
  Merge merge = Merge::none;
  /// For Merge::rate: the sum that is divided by the whole elapsed time.
  const Metric* rate_of = nullptr;
};

/// All that a benchmark can put in a result.
struct Declaration {
  std::vector<const Metric*> metrics;
};

}  // namespace rdmascope::result
