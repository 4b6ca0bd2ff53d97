#pragma once

#include <functional>
#include <span>

#include "result/result.h"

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
  stats::Distribution merged(std::string_view step, std::string_view side = "client") const;
};

/// Whether a parameter of a result says nothing about what was asked for.
using IsIncidental = std::function<bool(const Result& result, const std::string& key)>;

/// The parameters that name something on one host, or that a benchmark probes or tunes.
bool is_local_or_probed(const Result& result, const std::string& key);

/// Sorts results into points by their parameters, in whatever order those stand. An incidental
/// parameter counts only where one run holds points that differ in nothing else.
class PointSorter {
 public:
  explicit PointSorter(IsIncidental is_incidental = is_local_or_probed)
      : is_incidental_(std::move(is_incidental)) {}

  /// Show it every run before sorting any.
  void survey(std::span<const Result> run);
  /// Adds the run's results to `points`, keeping the order of first appearance.
  void sort(std::span<const Result> run, std::vector<Point>& points) const;

 private:
  std::string identity_of(const Result& result, const std::vector<std::string>& also) const;

  IsIncidental is_incidental_;
  std::map<std::string, std::vector<std::string>> telling_keys_;
};

/// The points of a single run.
std::vector<Point> points_of(std::span<const Result> run);

}  // namespace rdmascope::result
