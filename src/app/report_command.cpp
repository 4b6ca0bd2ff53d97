#include "app/report_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "host/output_file.h"
#include "report/csv.h"
#include "report/histogram.h"
#include "report/html/page.h"
#include "report/markdown.h"
#include "report/plan_view.h"
#include "result/format.h"

namespace rdmascope::app {
namespace {

using Runs = std::span<const report::NamedRun>;

struct ReportOptions {
  std::string html;
  bool markdown = false;
  std::string csv;
  bool histogram = false;

  void describe(options::Table& table) {
    table.text("html", "FILE", html, "write one page with charts; - is standard output");
    table.flag("markdown", markdown, "print the tables as Markdown");
    table.text("csv", "FILE", csv, "write the results as CSV; - is standard output");
    table.flag("histogram", histogram, "draw the distributions under the tables");
  }
};

void check_destinations(const ReportOptions& options, const std::vector<std::string>& inputs) {
  const bool prints = options.markdown || options.histogram;
  if ((!options.html.empty() && options.html == options.csv) ||
      (prints && (options.html == "-" || options.csv == "-")) ||
      (options.markdown && options.histogram)) {
    throw usage_error("two of --html, --csv, --markdown and --histogram write to the same place",
                      "give --html and --csv a file each, and print one thing at a time");
  }
  for (const auto& [name, path] : {std::pair{"html", options.html}, {"csv", options.csv}}) {
    if (path.empty()) continue;
    host::check_writable(path, name);
    for (const std::string& input : inputs) {
      if (std::error_code ignored; !std::filesystem::equivalent(path, input, ignored)) continue;
      throw usage_error(fmt::format("--{} would overwrite {}", name, input), "name another file");
    }
  }
}

// By the file's stem, where those differ.
std::vector<report::NamedRun> read_named_runs(const std::vector<std::string>& paths) {
  const auto stem = [](const std::string& path) {
    return std::filesystem::path(path).stem().string();
  };
  std::vector<report::NamedRun> runs;
  for (const std::string& path : paths) {
    if (path.ends_with(".md")) {
      throw usage_error(path + " is not a result file", "--markdown prints: add > " + path);
    }
    const bool is_unique = std::ranges::count(paths, stem(path), stem) == 1;
    runs.push_back({is_unique ? stem(path) : path, result::read_document(path)});
  }
  return runs;
}

std::string render_for_terminal(Runs runs, bool with_histograms) {
  const report::Style style = report::style_for(STDOUT_FILENO);
  std::string text;
  for (const auto& [name, document] : runs) {
    if (!text.empty()) text += '\n';
    if (runs.size() > 1) text += style.bold("== " + printable(name)) + '\n';
    text += report::render_tables(document.results, style);
    if (with_histograms) text += report::render_histograms(document.results, style);
    text += '\n' + report::render_hosts(document.hosts);
    text += report::render_problems(document.results, style);
    if (const std::string plan = report::render_plan(document, style); !plan.empty())
      text += '\n' + plan;
  }
  return text;
}

std::string render_all_csv(Runs runs) {
  std::vector<result::Result> results;
  for (const report::NamedRun& run : runs) {
    for (const result::Result& result : run.document.results) {
      results.push_back(result);
      if (runs.size() > 1) results.back().parameters["run"] = run.name;
    }
  }
  return report::render_csv(results);
}

void write_reports(Runs runs, const ReportOptions& options) {
  if (!options.html.empty()) host::write_file(options.html, report::html::render_page(runs));
  if (!options.csv.empty()) host::write_file(options.csv, render_all_csv(runs));
  if (options.markdown) {
    host::write_file("-", report::render_markdown(runs));
  } else if (options.histogram || (options.html.empty() && options.csv.empty())) {
    // Unchecked: a reader such as head may leave early.
    std::fputs(render_for_terminal(runs, options.histogram).c_str(), stdout);
  }
}

int report_runs(const Invocation& invocation) {
  const auto options = options::from_settings<ReportOptions>(invocation.settings);
  check_destinations(options, invocation.operands);
  try {
    write_reports(read_named_runs(invocation.operands), options);
  } catch (const Json::exception& error) {
    throw Error({.kind = FaultKind::usage,
                 .message = fmt::format("{} holds a value of the wrong kind",
                                        fmt::join(invocation.operands, " or ")),
                 .cause = error.what(),
                 .remedy = "name a file as --json wrote it"});
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "the tables of result files again, or one HTML page, or Markdown",
          .example = "rdmascope report old.json new.json --html report.html",
          .operands = "RESULT...",
          .options = options::describe<ReportOptions>(),
          .run = report_runs};
}

}  // namespace rdmascope::app
