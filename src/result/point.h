#pragma once

#include <array>
#include <map>
#include <set>
#include <span>

#include "options/table.h"
#include "result/figure.h"

namespace rdmascope::result {

/// For a name that nothing here declares, such as a later release's: the file format has every
/// name end in its unit.
inline Unit unit_in_name(std::string_view name) {
  if (name.ends_with("_ns")) return Unit::nanoseconds;
  if (name.ends_with("_ns_per_gib")) return Unit::nanoseconds_per_gib;
  if (name.ends_with("bytes_per_second")) return Unit::bytes_per_second;
  if (name.ends_with("bits_per_second")) return Unit::bits_per_second;
  if (name.ends_with("_per_second")) return Unit::per_second;
  return name.ends_with("_bytes") ? Unit::bytes : Unit::count;
}

/// A later release's rate of work is judged too, or its fall would pass unseen.
inline Metric undeclared_metric(std::string_view name) {
  const Unit unit = unit_in_name(name);
  const bool is_rate = unit == Unit::per_second || unit == Unit::bytes_per_second;
  const bool is_clock = name.ends_with("cycles_per_second");
  return {name, unit, Merge::none, is_rate && !is_clock ? Better::more : Better::neither};
}

/// The parameters that say which run of a plan made a result, and against whom.
struct Where {
  std::string run_name;
  std::string peer;
  SPARSE_FIELDS(run_name, peer)
};
inline constexpr std::array kWhereKeys{"run_name", "peer"};

/// What this program knows of one kind of result. A file may hold more, or less.
struct Schema {
  const Declaration* declared = nullptr;
  /// Whose steps the result has: for a mesh its flows' benchmark, otherwise the same.
  const Declaration* measured = nullptr;
  std::map<std::string, options::Option> options;  // by key
  /// The keys of the parameters that name something on one host, or are probed or tuned.
  std::set<std::string, std::less<>> incidental;

  /// Of a benchmark that passes or fails: how much passed. It is exact, so it needs no test.
  const Metric* passed_count = nullptr;

  /// Null if no option has that key.
  const options::Option* option(const std::string& key) const {
    const auto found = options.find(key);
    return found == options.end() ? nullptr : &found->second;
  }

  /// The result's metrics that can be better or worse.
  std::vector<Figure> judged_metrics(const Result& result) const {
    std::vector<Figure> figures;
    for (const auto& entry : result.metrics.items()) {
      const Metric* known = declared->metric(entry.key());
      if (known == nullptr) known = measured->metric(entry.key());
      const Metric metric = known != nullptr ? *known : undeclared_metric(entry.key());
      if (metric.better != Better::neither) figures.push_back(Figure::of(metric));
    }
    return figures;
  }

  /// The steps that are worth a picture: the principal and the charted ones, or all of a few.
  std::vector<const Step*> main_steps(const Result& result) const {
    constexpr size_t kFew = 2;
    const Step* principal = result.find_step(measured->principal_step);
    std::vector<const Step*> steps;
    for (const Step& step : result.steps) {
      if (step.samples.count > 0) steps.push_back(&step);
    }
    if (steps.size() <= kFew || principal == nullptr) return steps;
    std::erase_if(steps, [&](const Step* step) {
      return step != principal && !measured->step(step->name, step->side).is_charted;
    });
    return steps;
  }
};

using SchemaOf = const Schema& (*)(const Result& result);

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
