#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "app/command_list.h"
#include "base/text.h"
#include "host/files.h"
#include "report/formats.h"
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

void check_destinations(const Destinations& places, const std::vector<std::string>& inputs) {
  const std::array all{places.html, places.csv, places.markdown, places.tables};
  if (std::ranges::any_of(all, [&](const auto& path) {
        return !path.empty() && std::ranges::count(all, path) > 1;
      })) {
    throw usage_error("two of --html, --csv, --markdown and --histogram write to the same place",
                      "give each its own file");
  }
  for (const auto& [name, path] :
       {std::pair{"html", places.html}, {"csv", places.csv}, {"markdown", places.markdown}}) {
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

int report_runs(const Invocation& invocation) {
  const auto options = options::from_settings<ReportOptions>(invocation.settings);
  std::vector<std::string> inputs = invocation.operands;
  Destinations places{options.html, options.csv};
  if (options.markdown) places.markdown = take_markdown_file(invocation, inputs);
  if (options.histogram || (places.html + places.csv + places.markdown).empty())
    places.tables = "-";
  check_destinations(places, inputs);
  try {
    const std::vector<report::NamedRun> runs = read_named_runs(inputs);
    if (!places.html.empty()) host::write_file(places.html, report::html::render_page(runs));
    if (!places.csv.empty()) host::write_file(places.csv, render_all_csv(runs));
    if (!places.markdown.empty()) host::write_file(places.markdown, report::render_markdown(runs));
    // Unchecked: a reader such as head may leave early.
    if (!places.tables.empty())
      std::fputs(render_for_terminal(runs, options.histogram).c_str(), stdout);
  } catch (const Json::exception& error) {
    throw Error(
        {.kind = FaultKind::usage,
         .message = fmt::format("{} holds a value of the wrong kind", fmt::join(inputs, " or ")),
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
