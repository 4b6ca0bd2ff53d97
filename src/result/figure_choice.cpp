#include "result/figure_choice.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace rdmascope::result {
namespace {

// With fewer samples beyond it, a percentile is not steady.
constexpr uint64_t kFewestBeyond = 10;

Figure passed_figure(const Schema& schema) {
  Figure figure = Figure::of(*schema.passed_count);
  figure.better = Better::more;
  return figure;
}

std::vector<Figure> usual_figures(const Point& point, const Schema& schema,
                                  const std::vector<Statistic>& statistics) {
  const Metric* found = schema.declared->search_result;
  if (found != nullptr && point.example().find(*found)) return {Figure::of(*found)};
  if (schema.passed_count != nullptr) return {passed_figure(schema), Figure::of(kElapsed)};
  std::vector<Figure> figures;
  for (const Result* result : point.measured()) {
    for (const Figure& figure : schema.judged_metrics(*result)) add_once(figures, figure);
    for (const Step& step : result->steps) {
      for (const Statistic statistic : statistics) {
        if (step.samples.count < fewest_samples(statistic, kFewestBeyond)) continue;
        add_once(figures, Figure::of(step.name, step.side, statistic));
      }
    }
  }
  return figures;
}

// Those that count only when they are named. Of some, only the unit says which way is better.
std::vector<Figure> other_figures(const Result& result, const Schema& schema) {
  std::vector<Figure> figures = schema.judged_metrics(result);
  figures.push_back(Figure::of(kElapsed));
  for (const Metric* metric : schema.measured->metrics) {
    Figure figure = Figure::of(*metric);
    if (!result.has(*metric) || figure.better != Better::neither) continue;
    figure.better = figure.is_time() ? Better::less : Better::more;
    if (figure.is_time() || figure.unit == Unit::bits_per_second) figures.push_back(figure);
  }
  for (const Step& step : result.steps) {
    for (const Statistic statistic : kComparableStatistics)
      figures.push_back(Figure::of(step.name, step.side, statistic));
  }
  return figures;
}

// Its key, and what an expectation may call it.
std::vector<std::string> spellings_of(const Figure& figure, const Schema& schema) {
  if (!figure.statistic) return {figure.name};
  std::vector<std::string> steps{(figure.side == Side::server ? "server." : "") + figure.name +
                                 '.'};
  if (figure.side == Side::client && figure.name == schema.measured->principal_step)
    steps.emplace_back();
  std::vector<std::string> spellings;
  for (const std::string& step : steps) {
    spellings.push_back(fmt::format("{}{}", step, label_of(*figure.statistic)));
    spellings.push_back(fmt::format("{}{}", step, name_of(*figure.statistic)));
    spellings.push_back(spellings.back() + "_ns");
  }
  return spellings;
}

}  // namespace

FigureChoice::FigureChoice(std::vector<Statistic> statistics, std::vector<std::string> patterns)
    : statistics_(std::move(statistics)), patterns_(std::move(patterns)) {}

// A step's name, or a wildcard, stands only for usual figures, unless it ends in a statistic.
bool FigureChoice::is_chosen(const Figure& figure, bool is_usual, const Schema& schema) {
  const std::vector<std::string> spellings = spellings_of(figure, schema);
  offered_.insert(spellings.front());
  bool is_named = false;
  for (const std::string& pattern : patterns_) {
    const auto matches = [&](const std::string& spelling) {
      if (!is_usual && pattern.ends_with('*')) return false;
      return fnmatch(pattern.c_str(), spelling.c_str(), 0) == 0 ||
             (is_usual && spelling.starts_with(pattern + '.'));
    };
    if (std::ranges::none_of(spellings, matches)) continue;
    found_.insert(pattern);
    is_named = true;
  }
  return is_named;
}

std::vector<Figure> FigureChoice::figures_of(const Point& point, const Schema& schema) {
  std::vector<Figure> figures = usual_figures(point, schema, statistics_);
  if (patterns_.empty()) return figures;
  std::erase_if(figures, [&](const Figure& figure) { return !is_chosen(figure, true, schema); });
  for (const Figure& figure : other_figures(point.example(), schema)) {
    if (is_chosen(figure, false, schema)) add_once(figures, figure);
  }
  return figures;
}

void FigureChoice::require_all_found() const {
  for (const std::string& pattern : patterns_) {
    // With nothing measured in OLD, the pattern is not to blame.
    if (found_.contains(pattern) || offered_.empty()) continue;
    const auto meant = nearest(pattern, {offered_.begin(), offered_.end()});
    throw usage_error(
        fmt::format("--figures names '{:.60}', and OLD has no such rate or time", pattern),
        meant ? "did you mean " + *meant + "?" : "see the names that compare --all prints");
  }
}

}  // namespace rdmascope::result
