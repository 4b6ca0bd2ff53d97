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

// A change this large is shown even where it cannot be tested.
constexpr double kStrikingFactor = 2;

bool is_headline(const PointComparison& point, const result::Figure& figure) {
  const std::string_view principal = schema_of(point.example).measured->principal_step;
  return !figure.statistic || (figure.name == principal && figure.side == Side::client);
}

bool deserves_row(const PointComparison& point, const FigureComparison& entry) {
  if (entry.verdict == Verdict::better || entry.verdict == Verdict::worse) return true;
  const bool is_suspect = entry.test
                              ? entry.verdict == Verdict::inconclusive && entry.test->p_value < 0.01
                              : entry.slowdown() >= kStrikingFactor;
  return is_suspect || is_headline(point, entry.figure);
}

// Fine enough to tell on which side of the threshold it lies.
std::string ratio_text(double ratio) {
  return ratio >= 0.1 && ratio < 10 ? fmt::format("{:.3f}", ratio) : format_number(ratio);
}

TextTable::Row comparison_row(const FigureComparison& entry) {
  const TextTable::Row values{
      figure_name(entry.figure), figure_text(entry.figure.unit, entry.old_value),
      figure_text(entry.figure.unit, entry.new_value), ratio_text(entry.ratio)};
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
  if (hidden > 0) text += fmt::format("and {} more; compare --all shows them\n", hidden);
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
  std::vector<std::string> names{""};
  for (const FigureComparison& entry : point.figures) {
    const std::string name = step_name(entry.figure.name, entry.figure.side);
    if (entry.verdict == Verdict::worse && names.back() != name) names.push_back(name);
  }
  return join_names(names);
}

// Of the figures without a test, the headline one that slowed the most. Empty if there is none.
std::string render_too_few(const result::Comparison& comparison, const Style& style) {
  const PointComparison* place = nullptr;
  const FigureComparison* slowest = nullptr;
  std::pair<bool, double> highest;
  for (const PointComparison& point : comparison.points) {
    for (const FigureComparison& entry : point.figures) {
      const std::pair rank(is_headline(point, entry.figure), entry.slowdown());
      if (!entry.lacks_repetitions() || (slowest != nullptr && rank <= highest)) continue;
      place = &point;
      slowest = &entry;
      highest = rank;
    }
  }
  if (slowest == nullptr) return "";
  return style.yellow("TOO FEW REPETITIONS") +
         fmt::format(" to judge: at worst, NEW is {} times as slow\n",
                     ratio_text(slowest->slowdown())) +
         paragraph(fmt::format("{}: {}", compared_point_names(comparison).full(place->example),
                               change_text(*slowest)),
                   0) +
         fmt::format("a test needs {} repetitions a side: measure both with --repeat 5 or more\n",
                     result::kFewestRepetitions);
}

std::string render_last_word(const result::Comparison& comparison, const Style& style) {
  const size_t open = comparison.count(Verdict::inconclusive);
  if (comparison.figure_count() == 0) {
    return style.red("NOTHING COMPARED:") + " no point was measured in both OLD and NEW\n";
  }
  if (!comparison.passes()) return "";
  if (open == 0) return style.bold("no regression was shown") + '\n';
  return style.yellow("INCONCLUSIVE:") +
         fmt::format(" a regression is not ruled out in {} of {}\n", format_count(open),
                     format_count(comparison.figure_count(), "figure"));
}

std::string render_conclusion(const result::Comparison& comparison, const Style& style) {
  std::string text =
      fmt::format("{} at a threshold of {:g}%: {} worse, {} better, {} same, {} inconclusive\n",
                  format_count(comparison.figure_count(), "figure"), comparison.threshold * 100,
                  comparison.count(Verdict::worse), comparison.count(Verdict::better),
                  comparison.count(Verdict::same), comparison.count(Verdict::inconclusive));
  if (comparison.count(Verdict::inconclusive) > 0 && !comparison.lacks_repetitions()) {
    text += "inconclusive: too few repetitions for how much they vary; raise --repeat\n";
  }
  const PointNames names = compared_point_names(comparison);
  for (const PointComparison& point : comparison.points) {
    const auto add = [&](const std::string& word, const std::string& what) {
      if (what.empty()) return;
      text += style.red(word) + ' ' +
              paragraph(fmt::format("in {}: {}", names.full(point.example), what), word.size() + 1);
    };
    add("REGRESSION", what_regressed(point));
    add(point.failed_in_run ? "FAILED" : "NOT MEASURED", point.failure);
  }
  return text + render_last_word(comparison, style);
}

}  // namespace

PointNames compared_point_names(const result::Comparison& comparison) {
  std::vector<Result> examples;
  examples.reserve(comparison.points.size());
  for (const PointComparison& point : comparison.points) examples.push_back(point.example);
  return PointNames(examples);
}

std::string change_text(const FigureComparison& entry) {
  return fmt::format("{} went from {} to {} (new/old {})", figure_name(entry.figure),
                     figure_text(entry.figure.unit, entry.old_value),
                     figure_text(entry.figure.unit, entry.new_value), ratio_text(entry.ratio));
}

std::string render_comparison_verdict(const result::Comparison& comparison, const Style& style) {
  return render_too_few(comparison, style) + render_conclusion(comparison, style);
}

std::string render_compared_points(const result::Comparison& comparison, bool shows_all,
                                   const Style& style) {
  const PointNames names = compared_point_names(comparison);
  std::string text;
  for (const PointComparison& point : comparison.points) {
    text += render_compared_point(point, names.full(point.example), shows_all, style);
  }
  return text + render_host_differences(comparison.host_differences, style);
}

std::string render_comparison(const result::Comparison& comparison, bool shows_all,
                              const Style& style) {
  const std::string too_few = render_too_few(comparison, style);
  return too_few + (too_few.empty() ? "" : "\n") +
         render_compared_points(comparison, shows_all, style) +
         render_conclusion(comparison, style);
}

}  // namespace rdmascope::report
