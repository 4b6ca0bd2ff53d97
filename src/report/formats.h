#pragma once

#include "flow/progress.h"
#include "result/comparison.h"

namespace rdmascope::report {

// The outputs beside the terminal's, each in a file of its own. A document has its verdict by now.

/// One result file, under the name that a page gives it.
struct NamedRun {
  std::string name;
  result::Document document;
};

/// A row for each step of each result and of each of its ports (one for a result without steps),
/// with the result's parameters, metrics and hosts beside it. No cell can be read as a formula.
/// With several runs, `parameters.run` names each.
std::string render_csv(std::span<const NamedRun> runs);

/// JUnit XML with a test case for each figure, for each point that NEW did not measure, and for the
/// verdict.
std::string render_junit(const result::Comparison& comparison, const result::Verdict& verdict);
/// JUnit XML with a test case for each check of the plan that made a document, and for its verdict.
std::string render_junit(const result::Document& document);

/// Prometheus' text format: the verdict, of each point its last repetition and whether all were
/// sound, and the latest intervals. `path` is a label, so that the series of two files differ.
std::string render_prometheus(const result::Document& document, const std::string& path);
std::string render_prometheus_intervals(std::span<const Interval> intervals,
                                        const std::string& path);

namespace html {

/// One page that needs no script and no other file: the verdicts, and for each benchmark charts
/// with the runs overlaid, and each run's tables.
std::string render_page(std::span<const NamedRun> runs);

}  // namespace html

}  // namespace rdmascope::report
