#pragma once

#include "report/text.h"
#include "result/comparison.h"

// The outputs beside the terminal's tables, each in a file of its own.
namespace rdmascope::report {

/// One result file, under the name that a page gives it.
struct NamedRun {
  std::string name;
  result::Document document;
};

/// A row for each step of each result (one for a result without steps), with the result's
/// parameters and metrics beside it. No cell can be read as a formula.
std::string render_csv(Results results);

/// The distribution of each point's main steps, its repetitions merged, as rows of bars.
std::string render_histograms(Results results, const Style& style);

/// `share` of `width` columns, in eighths of a column. Any share above 0 shows.
std::string text_bar(double share, size_t width);

/// Each run's verdict, tables, warnings and errors. No text from a result can become markup.
std::string render_markdown(std::span<const NamedRun> runs);

/// For each point its headline figures and those that changed, or with `shows_all` every one;
/// then what differs between the hosts, and the verdict.
std::string render_comparison(const result::Comparison& comparison, bool shows_all,
                              const Style& style);
/// The last lines of that: the counts, and what is worse or failed.
std::string render_comparison_verdict(const result::Comparison& comparison, const Style& style);

namespace html {
/// One page that needs no script and no other file: for each benchmark, charts with the runs
/// overlaid, and each run's tables.
std::string render_page(std::span<const NamedRun> runs);
}  // namespace html

}  // namespace rdmascope::report
