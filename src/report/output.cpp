#include "report/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "diagnosis/explain.h"
#include "host/files.h"
#include "report/formats.h"
#include "report/views.h"
#include "result/format.h"

namespace rdmascope::report {
namespace {

void print_problems(const result::Document& document, const OutputOptions& output,
                    bool hides_unsupported) {
  std::vector<Result> problems;
  for (const Result& result : document.results) {
    if (hides_unsupported && result.status == Status::unsupported) continue;
    problems.push_back({.errors = result.errors, .warnings = result.warnings});
    if (output.quiet) problems.back().warnings.clear();
  }
  print(problems_view(problems), stderr);
}

std::string render_folded_stacks(const result::Document& document, const std::string& path) {
  std::string text;
  for (const auto& [stack, samples] : folded_stacks_of(document.results, path))
    text += fmt::format("{} {}\n", stack, samples);
  return text;
}

void write_result_files(const result::Document& document, const OutputOptions& output) {
  std::vector<OutputFile> files{
      {output.json, [&] { return result::to_text(result::to_json(document)); }},
      {output.csv,
       [&] {
         return render_csv(std::array{NamedRun{"", document}});
       }},
      {output.junit, [&] { return render_junit(document); }},
      {output.prometheus, [&] { return render_prometheus(document); }}};
  for (const Result& result : document.results) {
    const std::string path = parameter_text(result, "profile");
    if (std::ranges::count(files, path, &OutputFile::path) == 0)
      files.push_back({path, [&document, path] { return render_folded_stacks(document, path); }});
  }
  write_files(files);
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

void print_fault(const Fault& fault) { print(fault_view(diagnosis::explain(fault)), stderr); }

void publish(const result::Document& document, const OutputOptions& output,
             bool hides_unsupported) {
  const result::Verdict verdict = document.verdict.value_or(result::Verdict());
  if (output.shows_tables()) {
    Blocks tables = tables_of(document.results);
    if (output.histogram) tables += histograms_view(document.results);
    if (!tables.empty()) print(tables + Line() + hosts_view(document.hosts), stdout);
  }
  print_problems(document, output,
                 hides_unsupported && verdict.outcome != result::Outcome::unsupported);
  if (output.shows_tables() || verdict.outcome != result::Outcome::pass) {
    print(apart(checks_view(document)) + Line() + verdict_view(verdict, subject_of(document)),
          output.shows_tables() ? stdout : stderr);
  }
  write_result_files(document, output);
}

void publish_files(const result::Document& document, const OutputOptions& output) {
  print_problems(document, output, false);
  write_result_files(document, output);
}

}  // namespace rdmascope::report
