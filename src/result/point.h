#pragma once

#include <array>
#include <span>

#include "result/schema.h"

namespace rdmascope::result {

/// The repetitions of one measurement. It points into the results that it was made from.
struct Point {
  std::vector<const Result*> repetitions;

  /// The repetitions that are `ok`. No other is ever a sample.
  std::vector<const Result*> measured() const;
  /// The first of those, or failing that the first of all.
  const Result& example() const;
  /// One step's samples from all the measured repetitions.
  stats::Distribution merged(std::string_view step, Side side = Side::client) const;
};

using Runs = std::vector<std::span<const Result>>;

/// Sorts the results of two sides into points by their parameters, in whatever order those stand.
/// A point has the same place on both sides, by first appearance, and no repetitions on a side that
/// lacks it. An incidental parameter counts only where one run holds points that differ in nothing
/// else. So does an option at its default: a file from before that option existed does not name it.
std::array<std::vector<Point>, 2> pair_points(const std::array<Runs, 2>& sides, SchemaOf schema_of);

/// The points of a single run.
inline std::vector<Point> points_of(std::span<const Result> run, SchemaOf schema_of) {
  return pair_points({Runs{run}, Runs()}, schema_of).front();
}

}  // namespace rdmascope::result
