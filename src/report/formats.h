#pragma once

#include "report/naming.h"
#include "report/text.h"
#include "result/comparison.h"

// The outputs beside the terminal's tables, each in a file of its own.
namespace rdmascope::report {

/// One result file, under the name that a page gives it.
struct NamedRun {
  std::string name;
  result::Document document;
};

/// A row for each step of each result and of each of its ports (one for a result without steps),
/// with the result's parameters, metrics and hosts beside it. No cell can be read as a formula.
/// With several runs, `parameters.run` names each.
std::string render_csv(std::span<const NamedRun> runs);

/// The distribution of each point's main steps, its repetitions merged, as rows of bars. It
/// says so of a benchmark that has none.
std::string render_histograms(Results results, const Style& style);

/// `share` of `width` columns, in eighths of a column. Any share above 0 shows.
std::string text_bar(double share, size_t width);

/// Each run's verdict, tables, warnings and errors. No text from a result can become markup.
std::string render_markdown(std::span<const NamedRun> runs);

/// For each point its headline figures and those that changed, or with `shows_all` every one;
/// then what differs between the hosts.
std::string render_compared_points(const result::Comparison& comparison, bool shows_all,
                                   const Style& style);
/// Whether there were too few repetitions, the counts, and what is worse or failed.
std::string render_comparison_verdict(const result::Comparison& comparison, const Style& style);
/// Both, with too few repetitions said first and the rest of the verdict last.
std::string render_comparison(const result::Comparison& comparison, bool shows_all,
                              const Style& style);
PointNames compared_point_names(const result::Comparison& comparison);
/// "round_trip p50 went from 2.00 µs to 32.0 µs (new/old 16.0)"
std::string change_text(const result::FigureComparison& entry);

/// JUnit XML with a test case for each figure, and for each point that NEW did not measure.
std::string render_junit(const result::Comparison& comparison);
/// JUnit XML with a test case for each check of the plan that made a document.
std::string render_junit(const result::Document& document);

/// The samples of each stack, over the results whose --profile has this path, or any.
std::map<std::string, uint64_t> folded_stacks_of(Results results, const std::string& path = "");

/// Prometheus' text format: of each point its last repetition, and of the latest intervals.
std::string render_prometheus(const result::Document& document, bool is_finished);
std::string render_prometheus_intervals(std::span<const Json> intervals);

namespace html {
/// One page that needs no script and no other file: for each benchmark, charts with the runs
/// overlaid, and each run's tables.
std::string render_page(std::span<const NamedRun> runs);
}  // namespace html

}  // namespace rdmascope::report
