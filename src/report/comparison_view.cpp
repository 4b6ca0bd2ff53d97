#include "report/views.h"

namespace rdmascope::report {
namespace {

using result::Change;
using result::FigureComparison;
using result::PointComparison;

// A change this large is shown even where it cannot be tested.
constexpr double kStrikingFactor = 2;

bool deserves_row(const PointComparison& point, const FigureComparison& entry) {
  if (entry.change == Change::better || entry.change == Change::worse) return true;
  const bool is_suspect = entry.test
                              ? entry.change == Change::inconclusive && entry.test->p_value < 0.01
                              : entry.slowdown() >= kStrikingFactor;
  return is_suspect || is_headline(point, entry.figure);
}

Row comparison_row(const FigureComparison& entry) {
  const Row values{figure_name(entry.figure), figure_text(entry.figure.unit, entry.old_value),
                   figure_text(entry.figure.unit, entry.new_value), ratio_text(entry.ratio)};
  const std::string verdict(name_of(entry.change));
  if (!entry.test) return values + Row{"-", "-", verdict};
  const double p_value = entry.corrected_p_value;
  return values + Row{ratio_text(entry.test->low) + " to " + ratio_text(entry.test->high),
                      p_value < 0.001 ? "<0.001" : fmt::format("{:.3f}", p_value), verdict};
}

Blocks compared_point_view(const PointComparison& point, const std::string& name, bool shows_all) {
  Blocks blocks = title(fmt::format("{}: {} old and {} new repetitions", name,
                                    point.old_repetitions, point.new_repetitions));
  TextTable table({"figure", "old", "new", "new/old", "95% interval", "p", "verdict"});
  size_t hidden = 0;
  for (const FigureComparison& entry : point.figures) {
    if (shows_all || deserves_row(point, entry)) {
      table.add(comparison_row(entry), entry.change == Change::worse);
    } else {
      ++hidden;
    }
  }
  if (hidden < point.figures.size()) blocks += table;
  if (hidden > 0) blocks += Line{fmt::format("and {} more; compare --all shows them", hidden)};
  for (const std::string& note : point.notes) blocks += labelled("note:", Tone::plain, note, 6);
  if (!point.failure.empty()) blocks += Line{point.failure, 0, Tone::red};
  return blocks + Line();
}

}  // namespace

// Of the figures without a test, the headline one that slowed the most. Empty if there is none.
Blocks too_few_repetitions_view(const result::Comparison& comparison) {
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
  if (slowest == nullptr) return {};
  return labelled("TOO FEW REPETITIONS", Tone::yellow,
                  fmt::format("to judge: at worst, NEW is {} times as slow",
                              ratio_text(slowest->slowdown()))) +
         paragraph(fmt::format("{}: {}", compared_point_names(comparison).full(place->example),
                               change_text(*slowest)),
                   0) +
         Line{
             fmt::format("a test needs {} repetitions a side: measure both with --repeat 5 or more",
                         result::kFewestRepetitions)};
}

Blocks comparison_view(const result::Comparison& comparison, bool shows_all) {
  Blocks blocks = too_few_repetitions_view(comparison);
  if (!blocks.empty()) blocks += Line();
  const PointNames names = compared_point_names(comparison);
  size_t hidden = 0;
  for (const PointComparison& point : comparison.points) {
    const auto has_changed = [](const FigureComparison& entry) {
      return entry.change == Change::worse || entry.change == Change::better;
    };
    if (shows_all || !point.is_of_an_endpoint() ||
        std::ranges::any_of(point.figures, has_changed)) {
      blocks += compared_point_view(point, names.full(point.example), shows_all);
    } else {
      ++hidden;
    }
  }
  if (hidden > 0)
    blocks += Line{format_count(hidden, "endpoint") + " did not change; compare --all shows them"};
  blocks += comparison.host_differences.empty() ? Line{"the hosts do not differ"}
                                                : title("the hosts differ");
  for (const result::Difference& difference : comparison.host_differences)
    blocks += item(difference.text());
  blocks +=
      Line() + Line{fmt::format(
                   "{} at a threshold of {:g}%: {} worse, {} better, {} same, {} inconclusive",
                   format_count(comparison.figure_count(), "figure"), comparison.threshold * 100,
                   comparison.count(Change::worse), comparison.count(Change::better),
                   comparison.count(Change::same), comparison.count(Change::inconclusive))};
  if (comparison.count(Change::inconclusive) > 0 && !comparison.lacks_repetitions())
    blocks += Line{"inconclusive: too few repetitions for how much they vary; raise --repeat"};
  return blocks;
}

}  // namespace rdmascope::report
