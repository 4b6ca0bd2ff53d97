#include "result/comparison.h"

#include <fmt/ranges.h>

#include <cmath>
#include <deque>

#include "base/units.h"

namespace rdmascope::result {
namespace {

constexpr double kSignificance = 0.05;
// The rounding error of a histogram's bucket: 2^-7 / sqrt(12).
constexpr double kLeastSpread = 0.00226;
// An interval that leaves room for this much change does not show that nothing changed.
constexpr double kLargeChange = 0.2;

std::vector<double> values_of(const Figure& figure, const Point& point) {
  // Logarithms need positive values, and a call can take less than a tick of the clock.
  const double least = figure.is_time() ? 1 : 1e-9;
  std::vector<double> values;
  for (const Result* result : point.measured()) {
    if (const auto value = figure.in(*result)) values.push_back(std::max(*value, least));
  }
  return values;
}

bool began_to_measure(const Result* result) {
  return result->status == Status::ok ||
         (result->status == Status::failed && result->elapsed_ns > 0);
}

// Each side's worst repetition stands for it, a failed one too.
std::optional<FigureComparison> compare_counts(const Figure& figure, const Point& old_point,
                                               const Point& new_point) {
  const auto counts_of = [&](const Point& point) {
    std::vector<double> counts;
    for (const Result* result : point.repetitions) {
      if (began_to_measure(result)) counts.push_back(figure.in(*result).value_or(0));
    }
    return counts;
  };
  FigureComparison entry{figure, counts_of(old_point), counts_of(new_point)};
  if (entry.old_values.empty() || entry.new_values.empty()) return {};
  entry.old_value = std::ranges::min(entry.old_values);
  entry.new_value = std::ranges::min(entry.new_values);
  if (entry.old_value <= 0) return {};
  entry.ratio = entry.new_value / entry.old_value;
  entry.is_exact = true;
  entry.change = entry.ratio < 1 ? Change::worse : Change::better;
  if (entry.ratio == 1) entry.change = Change::same;
  return entry;
}

void compare_figures(const Point& old_point, const Point& new_point, const Schema& schema,
                     FigureChoice& choice, PointComparison& into) {
  std::vector<std::string> absent;
  for (const Figure& figure : choice.figures_of(old_point, schema)) {
    if (figure.unit == Unit::count) {
      if (auto entry = compare_counts(figure, old_point, new_point)) into.figures.push_back(*entry);
      continue;
    }
    FigureComparison entry{figure, values_of(figure, old_point), values_of(figure, new_point)};
    if (entry.old_values.empty() || into.new_repetitions == 0) continue;
    if (entry.new_values.empty()) {
      absent.push_back(figure.key());
      continue;
    }
    entry.old_value = stats::geometric_mean(entry.old_values);
    entry.new_value = stats::geometric_mean(entry.new_values);
    entry.ratio = entry.new_value / entry.old_value;
    if (std::min(entry.old_values.size(), entry.new_values.size()) >= kFewestRepetitions) {
      entry.test = stats::test_ratio(entry.old_values, entry.new_values, kLeastSpread);
    }
    into.figures.push_back(std::move(entry));
  }
  if (absent.empty()) return;
  const std::string lack = fmt::format("NEW lacks {}", fmt::join(absent, ", "));
  // A figure that was asked for must not pass by its absence.
  (choice.has_patterns() && into.failure.empty() ? into.failure : into.notes.emplace_back()) = lack;
}

// "failed in 2 of 5 repetitions: could not ..."; empty if all were measured.
std::string shortfall_of(const Point& point) {
  const auto is_bad = [](const Result* result) { return result->status != Status::ok; };
  const auto bad = std::ranges::find_if(point.repetitions, is_bad);
  if (bad == point.repetitions.end()) return "";
  return fmt::format("{} in {} of {}{}", name_of((*bad)->status),
                     std::ranges::count_if(point.repetitions, is_bad),
                     format_count(point.repetitions.size(), "repetition"),
                     (*bad)->errors.empty() ? "" : ": " + (*bad)->errors.front().headline());
}

bool is_unsupported(const Point& point) {
  return std::ranges::all_of(point.repetitions, [](const Result* result) {
    return result->status == Status::unsupported;
  });
}

// A point that a side lacks has no repetitions there.
PointComparison compare_point(const Point& old_point, const Point& new_point, SchemaOf schema_of,
                              FigureChoice& choice) {
  const Result& example = (old_point.repetitions.empty() ? new_point : old_point).example();
  PointComparison point{.example = {example.benchmark, example.parameters},
                        .old_repetitions = old_point.measured().size(),
                        .new_repetitions = new_point.measured().size()};
  if (is_unsupported(old_point) && is_unsupported(new_point)) {
    point.notes.emplace_back("unsupported, and measured in neither");
    return point;
  }
  if (old_point.repetitions.empty()) point.notes.emplace_back("only in NEW");
  if (new_point.repetitions.empty() && point.old_repetitions > 0)
    point.failure = "missing from NEW";
  if (const auto text = shortfall_of(old_point); !text.empty())
    point.notes.push_back("OLD: " + text);
  if (const auto text = shortfall_of(new_point); !text.empty()) point.failure = "NEW: " + text;
  point.failed_in_run = std::ranges::any_of(new_point.repetitions, [](const Result* result) {
    return result->status == Status::failed && began_to_measure(result);
  });
  if (point.old_repetitions == 0) return point;
  compare_figures(old_point, new_point, schema_of(example), choice, point);
  if (point.new_repetitions == 0) return point;

  std::ranges::move(parameter_notes(example.parameters, new_point.example().parameters),
                    std::back_inserter(point.notes));

  return point;
}

Change change_of(const FigureComparison& entry, double threshold) {
  if (!entry.test) return Change::inconclusive;
  // A rate that falls to 1/1.05 is the same slowdown as a time that grows by 5%.
  const double slowdown = std::log(entry.slowdown());
  if (std::abs(slowdown) > std::log1p(threshold)) {
    if (entry.corrected_p_value >= kSignificance) return Change::inconclusive;
    return slowdown > 0 ? Change::worse : Change::better;
  }
  const double widest = std::max(entry.test->high, 1 / entry.test->low);
  return widest <= 1 + std::max(threshold, kLargeChange) ? Change::same : Change::inconclusive;
}

void judge_changes(Comparison& comparison) {
  std::vector<FigureComparison*> tested;
  std::vector<double> p_values;
  for (PointComparison& point : comparison.points) {
    for (FigureComparison& entry : point.figures) {
      if (!entry.test) continue;
      tested.push_back(&entry);
      p_values.push_back(entry.test->p_value);
    }
  }
  const std::vector<double> corrected = stats::correct_p_values(p_values);
  for (size_t index = 0; index < tested.size(); ++index) {
    tested[index]->corrected_p_value = corrected[index];
    tested[index]->change = change_of(*tested[index], comparison.threshold);
  }
}

Json figure_to_json(const FigureComparison& entry) {
  const auto& test = entry.test;
  return {{"metric", entry.figure.key()},
          {"old", entry.old_value},
          {"new", entry.new_value},
          {"ratio", entry.ratio},
          {"interval", test ? Json::array({test->low, test->high}) : Json()},
          {"p_value", test ? Json(entry.corrected_p_value) : Json()},
          {"uncorrected_p_value", test ? Json(test->p_value) : Json()},
          {"verdict", name_of(entry.change)},
          {"old_values", entry.old_values},
          {"new_values", entry.new_values}};
}

}  // namespace

Comparison compare(std::span<const Document> old_runs, std::span<const Document> new_runs,
                   const ComparisonRules& rules) {
  std::array<Runs, 2> sides;
  std::deque<std::vector<Result>> results;  // A total could hide one port's fall.
  for (const Document& run : old_runs)
    sides[0].emplace_back(results.emplace_back(with_ports(run.results)));
  for (const Document& run : new_runs)
    sides[1].emplace_back(results.emplace_back(with_ports(run.results)));
  FigureChoice choice(rules.statistics, rules.figures);
  const auto [old_points, new_points] = pair_points(sides, rules.schema_of);
  Comparison comparison{
      .threshold = rules.threshold,
      .host_differences = host_differences(old_runs.front().hosts, new_runs.front().hosts)};
  for (size_t index = 0; index < old_points.size(); ++index) {
    comparison.points.push_back(
        compare_point(old_points[index], new_points[index], rules.schema_of, choice));
  }
  choice.require_all_found();
  judge_changes(comparison);
  return comparison;
}

size_t Comparison::count(Change change) const {
  size_t total = 0;
  for (const PointComparison& point : points) {
    total += std::ranges::count(point.figures, change, &FigureComparison::change);
  }
  return total;
}

size_t Comparison::figure_count() const {
  size_t total = 0;
  for (const PointComparison& point : points) total += point.figures.size();
  return total;
}

size_t Comparison::failure_count() const {
  return points.size() - std::ranges::count(points, "", &PointComparison::failure);
}

bool Comparison::lacks_repetitions() const {
  return std::ranges::any_of(points, [](const PointComparison& point) {
    return std::ranges::any_of(point.figures, &FigureComparison::lacks_repetitions);
  });
}

bool Comparison::passes() const {
  return figure_count() > 0 && count(Change::worse) == 0 && failure_count() == 0;
}

Conclusion Comparison::conclusion() const {
  if (count(Change::worse) > 0) return Conclusion::regression;
  if (std::ranges::any_of(points, &PointComparison::failed_in_run)) return Conclusion::failed;
  if (!passes()) return Conclusion::not_measured;
  return count(Change::inconclusive) > 0 ? Conclusion::inconclusive : Conclusion::pass;
}

Json to_json(const Comparison& comparison, const Verdict& verdict) {
  Json file{{"format", kFormat},
            {"verdict", encode(verdict)},
            {"passed", verdict.outcome == Outcome::pass},
            {"conclusion", name_of(comparison.conclusion())},
            {"threshold", comparison.threshold},
            {"comparisons", Json::array()},
            {"failures", Json::array()},
            {"notes", Json::array()},
            {"host_differences", Json::array()}};
  for (const PointComparison& point : comparison.points) {
    const auto append = [&](const char* list, const Json& entry) {
      file[list].push_back(
          {{"benchmark", point.example.benchmark}, {"parameters", point.example.parameters}});
      file[list].back().update(entry);
    };
    for (const FigureComparison& entry : point.figures)
      append("comparisons", figure_to_json(entry));
    if (!point.failure.empty()) append("failures", {{"text", point.failure}});
    for (const std::string& note : point.notes) append("notes", {{"text", note}});
  }
  for (const Difference& difference : comparison.host_differences) {
    file["host_differences"].push_back(
        {{"key", difference.key}, {"old", difference.old_value}, {"new", difference.new_value}});
  }
  return file;
}

}  // namespace rdmascope::result
