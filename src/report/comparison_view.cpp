#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/formats.h"
#include "report/naming.h"
#include "report/schemas.h"

namespace rdmascope::report {
namespace {

using result::FigureComparison;
using result::PointComparison;
using result::Verdict;

PointNames compared_point_names(const result::Comparison& comparison) {
  std::vector<Result> examples;
  examples.reserve(comparison.points.size());
  for (const PointComparison& point : comparison.points) examples.push_back(point.example);
  return PointNames(examples);
}

bool deserves_row(const PointComparison& point, const FigureComparison& entry) {
  if (entry.verdict == Verdict::better || entry.verdict == Verdict::worse) return true;
  const result::Figure& figure = entry.figure;
  const bool is_suspect =
      entry.verdict == Verdict::inconclusive && entry.test && entry.test->p_value < 0.01;
  const std::string_view principal = schema_of(point.example).declared->principal_step;
  return is_suspect || !figure.statistic ||
         (figure.name == principal && figure.side == Side::client);
}

// Fine enough to tell on which side of the threshold it lies.
std::string ratio_text(double ratio) {
  return ratio >= 0.1 && ratio < 10 ? fmt::format("{:.3f}", ratio) : format_number(ratio);
}

TextTable::Row comparison_row(const FigureComparison& entry) {
  const auto typical = [&](const std::vector<double>& values) {
    return figure_text(entry.figure.unit, stats::geometric_mean(values));
  };
  const TextTable::Row values{figure_name(entry.figure), typical(entry.old_values),
                              typical(entry.new_values), ratio_text(entry.ratio)};
  const std::string verdict(name_of(entry.verdict));
  if (!entry.test) return values + TextTable::Row{"-", "-", verdict};
  const double p_value = entry.corrected_p_value;
  return values +
         TextTable::Row{ratio_text(entry.test->low) + " to " + ratio_text(entry.test->high),
                        p_value < 0.001 ? "<0.001" : fmt::format("{:.3f}", p_value), verdict};
}

std::string render_compared_point(const PointComparison& point, const std::string& name,
                                  bool shows_all, const Style& style) {
  std::string text =
      style.bold(wrap(printable(fmt::format("{}: {} old and {} new repetitions", name,
                                            point.old_repetitions, point.new_repetitions)),
                      0)) +
      '\n';
  TextTable table({"figure", "old", "new", "new/old", "95% interval", "p", "verdict"});
  size_t hidden = 0;
  for (const FigureComparison& entry : point.figures) {
    if (shows_all || deserves_row(point, entry)) {
      table.add(comparison_row(entry), entry.verdict == Verdict::worse);
    } else {
      ++hidden;
    }
  }
  if (hidden < point.figures.size()) text += table.render(style);
  if (hidden > 0) text += fmt::format("and {} more with no change shown; see --all\n", hidden);
  for (const std::string& note : point.notes) text += "note: " + paragraph(note, 6);
  if (!point.failure.empty()) text += style.red(wrap(printable(point.failure), 0)) + '\n';
  return text + '\n';
}

std::string render_host_differences(const std::vector<result::Difference>& differences,
                                    const Style& style) {
  if (differences.empty()) return "the hosts do not differ\n\n";
  std::string text = style.bold("the hosts differ") + '\n';
  for (const auto& difference : differences) text += "  " + paragraph(difference.text(), 4);
  return text + '\n';
}

std::string what_regressed(const PointComparison& point) {
  std::vector<std::string> names{point.failure};
  for (const FigureComparison& entry : point.figures) {
    const std::string name = step_name(entry.figure.name, entry.figure.side);
    if (entry.verdict == Verdict::worse && names.back() != name) names.push_back(name);
  }
  return join_names(names);
}

bool lacks_repetitions(const PointComparison& point) {
  return std::ranges::any_of(point.figures, [](const auto& entry) { return !entry.test; });
}

}  // namespace

std::string render_comparison_verdict(const result::Comparison& comparison, const Style& style) {
  std::string text =
      fmt::format("{} at a threshold of {:g}%: {} worse, {} better, {} same, {} inconclusive\n",
                  format_count(comparison.figure_count(), "figure"), comparison.threshold * 100,
                  comparison.count(Verdict::worse), comparison.count(Verdict::better),
                  comparison.count(Verdict::same), comparison.count(Verdict::inconclusive));
  if (std::ranges::any_of(comparison.points, lacks_repetitions)) {
    text += fmt::format("a test needs {} repetitions a side: measure with --repeat 5 or more\n",
                        result::kFewestRepetitions);
  } else if (comparison.count(Verdict::inconclusive) > 0) {
    text += "inconclusive: too few repetitions for how much they vary; raise --repeat\n";
  }
  const PointNames names = compared_point_names(comparison);
  for (const PointComparison& point : comparison.points) {
    if (const std::string what = what_regressed(point); !what.empty()) {
      text += style.red("REGRESSION") + ' ' +
              paragraph(fmt::format("in {}: {}", names.full(point.example), what), 11);
    }
  }
  if (comparison.figure_count() == 0) {
    text += style.red("NOTHING COMPARED:") + " no point was measured in both OLD and NEW\n";
  } else if (comparison.passes()) {
    const bool is_open = comparison.count(Verdict::inconclusive) == comparison.figure_count();
    text += style.bold(is_open ? "inconclusive" : "no regression was shown") + '\n';
  }
  return text;
}

std::string render_comparison(const result::Comparison& comparison, bool shows_all,
                              const Style& style) {
  const PointNames names = compared_point_names(comparison);
  std::string text;
  for (const PointComparison& point : comparison.points) {
    text += render_compared_point(point, names.full(point.example), shows_all, style);
  }
  return text + render_host_differences(comparison.host_differences, style) +
         render_comparison_verdict(comparison, style);
}

}  // namespace rdmascope::report
