#include "report/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "diagnosis/explain.h"
#include "host/files.h"
#include "report/formats.h"
#include "report/plan_view.h"
#include "report/progress_line.h"
#include "report/views.h"
#include "result/format.h"
#include "run/exit_code.h"

namespace rdmascope::report {
namespace {

void print_problems(const result::Document& document, const OutputOptions& output, bool is_survey) {
  const bool hides_unsupported =
      is_survey && exit_code_of(document.results, Interrupt::never(), true) != kExitUnsupported;
  std::vector<Result> problems;
  for (const Result& result : document.results) {
    if (hides_unsupported && result.status == Status::unsupported) continue;
    problems.push_back({.errors = result.errors, .warnings = result.warnings});
    if (output.quiet) problems.back().warnings.clear();
  }
  std::fputs(render_problems(problems, style_for(STDERR_FILENO)).c_str(), stderr);
}

void print_checks(const result::Document& document, const OutputOptions& output) {
  if (!document.tool.contains("plan") || (!output.shows_tables() && passes_its_plan(document)))
    return;
  std::FILE* stream = output.shows_tables() ? stdout : stderr;
  std::fputs(('\n' + render_plan(document, style_for(fileno(stream)))).c_str(), stream);
  std::fflush(stream);
}

std::string render_folded_stacks(const result::Document& document, const std::string& path) {
  std::string text;
  for (const auto& [stack, samples] : folded_stacks_of(document.results, path))
    text += fmt::format("{} {}\n", stack, samples);
  return text;
}

std::vector<OutputFile> with_profiles(const result::Document& document,
                                      std::vector<OutputFile> files) {
  for (const Result& result : document.results) {
    const std::string path = result.parameters.value("profile", "");
    if (std::ranges::count(files, path, &OutputFile::path) == 0)
      files.push_back({path, [&document, path] { return render_folded_stacks(document, path); }});
  }
  return files;
}

}  // namespace

void OutputOptions::check(const std::vector<std::string>& inputs) const {
  check_files({{"json", json},
               {"csv", csv},
               {"junit", junit},
               {"live", live},
               {"prometheus", prometheus},
               {"profile", profile}},
              inputs);
}

void check_files(const std::vector<std::pair<std::string, std::string>>& paths,
                 const std::vector<std::string>& inputs) {
  std::map<std::string, std::string> taken;
  for (const auto& [option, path] : paths) {
    if (path.empty()) continue;
    std::error_code ignored;
    const auto place = std::filesystem::absolute(path, ignored).lexically_normal();
    if (const auto [first, is_new] = taken.emplace(place, option); !is_new) {
      throw usage_error(fmt::format("--{} and --{} both name {}", first->second, option, path),
                        "give each its own file");
    }
    host::check_writable(path, option);
    for (const std::string& input : inputs) {
      if (!std::filesystem::equivalent(path, input, ignored)) continue;
      throw usage_error(fmt::format("--{} would overwrite {}", option, input), "name another file");
    }
  }
}

void write_files(const std::vector<OutputFile>& files) {
  std::optional<Fault> failure;
  for (const auto& [path, render] : files) {
    try {
      if (!path.empty()) host::write_file(path, render());
    } catch (const Error& error) {
      if (failure) print_fault(*failure);
      failure = error.fault();
    }
  }
  if (failure) throw Error(*failure);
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
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }
  publish_files(document, output, is_survey);
}

void publish_files(const result::Document& document, const OutputOptions& output, bool is_survey) {
  print_problems(document, output, is_survey);
  if (output.shows_tables()) {
    std::fputs(render_mesh_verdicts(document.results, style_for(STDOUT_FILENO)).c_str(), stdout);
    std::fflush(stdout);
  }
  print_checks(document, output);
  write_files(with_profiles(
      document,
      {{output.json, [&] { return result::to_text(result::to_json(document)); }},
       {output.csv,
        [&] {
          return render_csv(std::array{NamedRun{"", document}});
        }},
       {output.junit, [&] { return render_junit(document); }},
       {output.prometheus, [&] { return render_prometheus(document, /*is_finished=*/true); }}}));
}

}  // namespace rdmascope::report
