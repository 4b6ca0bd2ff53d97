#include "result/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.h"
#include "result/format.h"

namespace rdmascope::result {
namespace {

constexpr double kSignificance = 0.05;
// The rounding error of a histogram's bucket: 2^-7 / sqrt(12).
constexpr double kLeastSpread = 0.00226;
// An interval that leaves room for this much change does not show that nothing changed.
constexpr double kLargeChange = 0.2;
// With fewer samples beyond it, a percentile is not steady.
constexpr uint64_t kFewestBeyond = 10;

std::vector<Figure> figures_of(const Point& point, const ComparisonRules& rules) {
  const Schema& schema = rules.schema_of(point.example());
  const Metric* found = schema.declared->search_result;
  if (found != nullptr && point.example().find(*found)) return {Figure::of(*found)};
  std::vector<Figure> figures;
  for (const Result* result : point.measured()) {
    for (const Figure& figure : schema.judged_metrics(*result)) add_once(figures, figure);
    for (const Step& step : result->steps) {
      for (const Statistic statistic : rules.statistics) {
        if (step.samples.count < fewest_samples(statistic, kFewestBeyond)) continue;
        add_once(figures, Figure::of(step.name, step.side, statistic));
      }
    }
  }
  return figures;
}

std::vector<double> values_of(const Figure& figure, const Point& point) {
  // Logarithms need positive values, and a call can take less than a tick of the clock.
  const double least = figure.is_time() ? 1 : 1e-9;
  std::vector<double> values;
  for (const Result* result : point.measured()) {
    if (const auto value = figure.in(*result)) values.push_back(std::max(*value, least));
  }
  return values;
}

void compare_figures(const Point& old_point, const Point& new_point, const ComparisonRules& rules,
                     PointComparison& into) {
  std::vector<std::string> absent;
  for (const Figure& figure : figures_of(old_point, rules)) {
    FigureComparison entry{figure, values_of(figure, old_point), values_of(figure, new_point)};
    if (entry.old_values.empty()) continue;
    if (entry.new_values.empty()) {
      absent.push_back(figure.key());
      continue;
    }
    entry.ratio = stats::geometric_mean(entry.new_values) / stats::geometric_mean(entry.old_values);
    if (std::min(entry.old_values.size(), entry.new_values.size()) >= kFewestRepetitions) {
      entry.test = stats::test_ratio(entry.old_values, entry.new_values, kLeastSpread);
    }
    into.figures.push_back(std::move(entry));
  }
  if (!absent.empty()) into.notes.push_back(fmt::format("NEW lacks {}", fmt::join(absent, ", ")));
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
PointComparison compare_point(const Point& old_point, const Point& new_point,
                              const ComparisonRules& rules) {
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
  if (point.old_repetitions == 0 || point.new_repetitions == 0) return point;

  for (const Difference& difference :
       differences_between(example.parameters, new_point.example().parameters)) {
    point.notes.push_back(difference.text());
  }
  compare_figures(old_point, new_point, rules, point);
  return point;
}

Verdict verdict_of(const FigureComparison& entry, double threshold) {
  if (!entry.test) return Verdict::inconclusive;
  // A rate that falls to 1/1.05 is the same slowdown as a time that grows by 5%.
  const double slowdown = std::log(entry.ratio) * (entry.figure.better == Better::more ? -1 : 1);
  if (std::abs(slowdown) > std::log1p(threshold)) {
    if (entry.corrected_p_value >= kSignificance) return Verdict::inconclusive;
    return slowdown > 0 ? Verdict::worse : Verdict::better;
  }
  const double widest = std::max(entry.test->high, 1 / entry.test->low);
  return widest <= 1 + std::max(threshold, kLargeChange) ? Verdict::same : Verdict::inconclusive;
}

void pass_verdicts(Comparison& comparison) {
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
    tested[index]->verdict = verdict_of(*tested[index], comparison.threshold);
  }
}

Json figure_to_json(const FigureComparison& entry) {
  const auto& test = entry.test;
  return {{"metric", entry.figure.key()},
          {"old", stats::geometric_mean(entry.old_values)},
          {"new", stats::geometric_mean(entry.new_values)},
          {"ratio", entry.ratio},
          {"interval", test ? Json::array({test->low, test->high}) : Json()},
          {"p_value", test ? Json(entry.corrected_p_value) : Json()},
          {"uncorrected_p_value", test ? Json(test->p_value) : Json()},
          {"verdict", name_of(entry.verdict)},
          {"old_values", entry.old_values},
          {"new_values", entry.new_values}};
}

}  // namespace

Comparison compare(std::span<const Document> old_runs, std::span<const Document> new_runs,
                   const ComparisonRules& rules) {
  std::array<Runs, 2> sides;
  for (const Document& run : old_runs) sides[0].emplace_back(run.results);
  for (const Document& run : new_runs) sides[1].emplace_back(run.results);
  const auto [old_points, new_points] = pair_points(sides, rules.schema_of);
  Comparison comparison{
      .threshold = rules.threshold,
      .host_differences = host_differences(old_runs.front().hosts, new_runs.front().hosts)};
  for (size_t index = 0; index < old_points.size(); ++index) {
    comparison.points.push_back(compare_point(old_points[index], new_points[index], rules));
  }
  pass_verdicts(comparison);
  return comparison;
}

size_t Comparison::count(Verdict verdict) const {
  size_t total = 0;
  for (const PointComparison& point : points) {
    total += std::ranges::count(point.figures, verdict, &FigureComparison::verdict);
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

bool Comparison::passes() const {
  return figure_count() > 0 && count(Verdict::worse) == 0 && failure_count() == 0;
}

std::string_view name_of(Verdict verdict) {
  return std::array{"better", "worse", "same", "inconclusive"}.at(static_cast<size_t>(verdict));
}

Json to_json(const Comparison& comparison) {
  Json file{{"format", kFormat},
            {"passed", comparison.passes()},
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
