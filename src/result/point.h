#pragma once

#include <map>
#include <span>

#include "result/schema.h"

namespace rdmascope::result {

/// The repetitions of one measurement. It points into the results that it was made from.
struct Point {
  /// Equal for the same measurement in another run.
  std::string identity;
  std::vector<const Result*> repetitions;

  /// The repetitions that are `ok`. No other is ever a sample.
  std::vector<const Result*> measured() const;
  /// The first of those, or failing that the first of all.
  const Result& example() const;
  /// One step's samples from all the measured repetitions.
  stats::Distribution merged(std::string_view step, Side side = Side::client) const;
};

/// Sorts results into points by their parameters, in whatever order those stand. An incidental
/// parameter counts only where one run holds points that differ in nothing else. An option
/// at its default never counts: a file from before that option existed does not name it.
class PointSorter {
 public:
  explicit PointSorter(SchemaOf schema_of) : schema_of_(schema_of) {}

  /// Show it every run before sorting any.
  void survey(std::span<const Result> run);
  /// Adds the run's results to `points`, keeping the order of first appearance.
  void sort(std::span<const Result> run, std::vector<Point>& points) const;

 private:
  std::string identity_of(const Result& result, const std::vector<std::string>& also) const;

  SchemaOf schema_of_;
  std::map<std::string, std::vector<std::string>> telling_keys_;
};

/// The points of a single run.
std::vector<Point> points_of(std::span<const Result> run, SchemaOf schema_of);

}  // namespace rdmascope::result
