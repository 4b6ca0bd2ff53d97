#include "report/output.h"

#include <unistd.h>

#include "diagnosis/explain.h"
#include "host/files.h"
#include "report/formats.h"
#include "report/progress_line.h"
#include "result/format.h"
#include "run/exit_code.h"

namespace rdmascope::report {

void OutputOptions::check() const {
  if (!json.empty() && json == csv) {
    throw usage_error("--json and --csv both name " + json, "give each its own file");
  }
  if (!json.empty()) host::check_writable(json, "json");
  if (!csv.empty()) host::check_writable(csv, "csv");
}

DocumentSink sink_for(const OutputOptions& output) {
  return [output](const result::Document& document) {
    ProgressLine::clear();
    publish(document, output);
  };
}

void print_fault(const Fault& fault) {
  std::fputs(render_fault(diagnosis::explain(fault), style_for(STDERR_FILENO)).c_str(), stderr);
}

void publish(const result::Document& document, const OutputOptions& output, bool is_survey) {
  if (output.shows_tables()) {
    const Style style = style_for(STDOUT_FILENO);
    std::string text = render_tables(document.results, style);
    if (output.histogram) text += render_histograms(document.results, style);
    if (!text.empty()) text += '\n' + render_hosts(document.hosts);
    // Unchecked: a reader that has left must not cost the files.
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }
  publish_files(document, output, is_survey);
}

void publish_files(const result::Document& document, const OutputOptions& output, bool is_survey) {
  const bool hides_unsupported =
      is_survey && exit_code_of(document.results, Interrupt::never(), true) != kExitUnsupported;
  std::vector<Result> problems;
  for (const Result& result : document.results) {
    if (hides_unsupported && result.status == Status::unsupported) continue;
    problems.push_back({.errors = result.errors, .warnings = result.warnings});
    if (output.quiet) problems.back().warnings.clear();
  }
  std::fputs(render_problems(problems, style_for(STDERR_FILENO)).c_str(), stderr);
  if (!output.json.empty())
    host::write_file(output.json, result::to_text(result::to_json(document)));
  if (!output.csv.empty()) host::write_file(output.csv, render_csv(document.results));
}

}  // namespace rdmascope::report
