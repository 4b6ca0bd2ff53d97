#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "app/command_list.h"
#include "catalog/schemas.h"
#include "judge/verdict.h"
#include "report/formats.h"
#include "report/output.h"
#include "report/views.h"
#include "result/document.h"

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
    table.flag("markdown", markdown,
               "print the tables as Markdown, or write them to a FILE.md after it");
    table.text("csv", "FILE", csv, "write the results as CSV; - is standard output");
    table.flag("histogram", histogram, "draw the distributions under the tables");
  }
};

/// Where each form goes: a file, "-", or if it is not wanted, nowhere.
struct Destinations {
  std::string html;
  std::string csv;
  std::string markdown;
  std::string tables;
};

// --markdown is a flag, so the parser takes a file after it for one more result.
std::string take_markdown_file(const Invocation& invocation, std::vector<std::string>& inputs) {
  const std::vector<std::string>& words = invocation.command_line;
  const auto flag = std::ranges::find(words, "--markdown");
  if (words.end() - flag < 2) return "-";
  const std::string& next = *std::next(flag);
  if ((next != "-" && !next.ends_with(".md")) || inputs.size() < 2) return "-";
  std::erase(inputs, next);
  return next;
}

// By the file's stem, where those differ.
std::vector<report::NamedRun> read_named_runs(const std::vector<std::string>& paths) {
  const auto stem = [](const std::string& path) {
    return std::filesystem::path(path).stem().string();
  };
  std::map<std::string, size_t> uses;
  for (const std::string& path : paths) ++uses[stem(path)];
  std::vector<report::NamedRun> runs;
  runs.reserve(paths.size());
  for (const std::string& path : paths) {
    result::Document document = result::read_document(path);
    for (Result& result : document.results) mark_queued_steps(result);
    if (!document.verdict) judge::judge_as_it_stands(document, false, true);
    runs.push_back({uses[stem(path)] == 1 ? stem(path) : path, std::move(document)});
  }
  return runs;
}

report::Blocks verdict_of(const result::Document& document) {
  return apart(report::checks_view(document)) + report::Line() +
         report::verdict_view(document.verdict.value_or(result::Verdict()),
                              report::subject_of(document));
}

std::string render_for_terminal(Runs runs, bool with_histograms) {
  report::Blocks blocks;
  for (const auto& [name, document] : runs) {
    if (!blocks.empty()) blocks += report::Line();
    if (runs.size() > 1) blocks += report::title("== " + name);
    blocks += report::tables_of(document.results);
    if (with_histograms) blocks += report::histograms_view(document.results);
    blocks += report::Line() + report::hosts_view(document.hosts) +
              report::problems_view(document.results) + verdict_of(document);
  }
  return to_text(blocks, STDOUT_FILENO);
}

std::string render_markdown(Runs runs) {
  std::string text = "# rdmascope report\n";
  for (const auto& [name, document] : runs) {
    text += "\n## " + report::markdown_text(name) + '\n';
    text += to_markdown(report::origin_view(document) + verdict_of(document) +
                        apart(report::tables_of(document.results)) +
                        apart(report::problems_view(document.results)));
  }
  return text;
}

int report_runs(const Invocation& invocation) {
  const auto options = options::from_settings<ReportOptions>(invocation.settings);
  std::vector<std::string> inputs = invocation.operands;
  Destinations places{options.html, options.csv};
  if (options.markdown) places.markdown = take_markdown_file(invocation, inputs);
  if (options.histogram || (places.html + places.csv + places.markdown).empty())
    places.tables = "-";
  using report::FileKind;
  report::check_files({{"html", places.html, FileKind::html},
                       {"csv", places.csv, FileKind::csv},
                       {"markdown", places.markdown, FileKind::markdown},
                       {"histogram", places.tables, FileKind::markdown}});
  try {
    const std::vector<report::NamedRun> runs = read_named_runs(inputs);
    report::write_files(
        {{places.html, [&] { return report::html::render_page(runs); }},
         {places.csv, [&] { return report::render_csv(runs); }},
         {places.markdown, [&] { return render_markdown(runs); }},
         {places.tables, [&] { return render_for_terminal(runs, options.histogram); }}});
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (!fault.remedy.starts_with("use the same version")) throw;
    throw Error(
        {.kind = FaultKind::usage,
         .message = fmt::format("{} holds a value of the wrong kind", fmt::join(inputs, " or ")),
         .cause = fault.cause,
         .remedy = "name a file as --json wrote it"});
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "show result files as tables, as one HTML page or as Markdown",
          .example = "rdmascope report old.json new.json --html report.html",
          .operands = "RESULT...",
          .options = options::describe<ReportOptions>(),
          .run = report_runs};
}

}  // namespace rdmascope::app
