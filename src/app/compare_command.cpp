#include <unistd.h>

#include <algorithm>

#include "app/command_list.h"
#include "base/text.h"
#include "host/sysfs.h"
#include "report/formats.h"
#include "report/output.h"
#include "report/schemas.h"
#include "result/format.h"
#include "run/exit_code.h"

namespace rdmascope::app {
namespace {

struct CompareOptions {
  double threshold = 5;
  std::string statistics = "p50,mean,p99";
  std::string figures;
  bool strict = false;
  bool all = false;
  std::string json;
  std::string junit;
  bool quiet = false;

  void describe(options::Table& table) {
    table.number("threshold", threshold, "the smallest slowdown that counts, in percent");
    table.text("statistics", "LIST", statistics, "the statistics to compare for each step");
    table
        .text("figures", "LIST", figures,
              "judge only these, such as bytes_per_second,p99,create_qp.*")
        .repeatable();
    table.flag("strict", strict,
               "exit with 125 if a figure is inconclusive or NEW was not measured");
    table.flag("all", all, "show every figure, not only the main ones and those that changed");
    table.text("json", "FILE", json, "write the comparison as JSON; - is standard output");
    table.text("junit", "FILE", junit, "write the verdicts as JUnit XML; - is standard output");
    table.flag("quiet", quiet, "print only a regression, or why none could be found");
  }
};

std::vector<result::Statistic> parse_statistics(const std::string& list) {
  std::vector<result::Statistic> statistics;
  for (const std::string& name : split(list, ',')) {
    const auto statistic = result::statistic_named(name);
    if (!statistic || std::ranges::count(result::kComparableStatistics, *statistic) == 0) {
      throw usage_error("--statistics cannot have '" + name + "'",
                        "give some of min,p50,p90,p99,p999,max,mean");
    }
    statistics.push_back(*statistic);
  }
  return statistics;
}

std::vector<result::Document> read_runs(const std::filesystem::path& path) {
  std::vector<result::Document> runs;
  if (std::error_code ignored; !is_directory(path, ignored)) return {result::read_document(path)};
  for (const std::string& name : host::list_directory(path)) {
    if (name.ends_with(".json")) runs.push_back(result::read_document(path / name));
  }
  if (runs.empty()) {
    throw usage_error("the folder " + path.string() + " has no .json file",
                      "name a file that --json wrote, or a folder of them");
  }
  return runs;
}

std::vector<std::string> parse_patterns(std::string list) {
  if (list.empty()) return {};
  std::ranges::replace(list, '\n', ',');
  return split(lower_case(list), ',');
}

int exit_code_for(result::Conclusion conclusion, bool is_strict) {
  switch (conclusion) {
    case result::Conclusion::pass: return 0;
    case result::Conclusion::inconclusive: return is_strict ? kExitInconclusive : 0;
    case result::Conclusion::not_measured: return is_strict ? kExitInconclusive : kExitFailed;
    default: return kExitFailed;
  }
}

int compare_runs(const Invocation& invocation) {
  const auto options = options::from_settings<CompareOptions>(invocation.settings);
  const result::ComparisonRules rules{.threshold = options.threshold / 100,
                                      .statistics = parse_statistics(options.statistics),
                                      .figures = parse_patterns(options.figures),
                                      .schema_of = report::schema_of};
  report::check_files({{"json", options.json}, {"junit", options.junit}}, invocation.operands);
  const auto old_runs = read_runs(invocation.operands[0]);
  const auto new_runs = read_runs(invocation.operands[1]);
  const result::Comparison comparison = result::compare(old_runs, new_runs, rules);
  const int exit_code = exit_code_for(comparison.conclusion(), options.strict);

  if (!options.quiet && options.json != "-" && options.junit != "-") {
    const report::Style style = report::style_for(STDOUT_FILENO);
    std::fputs(report::render_comparison(comparison, options.all, style).c_str(), stdout);
  } else if (exit_code != 0 || comparison.lacks_repetitions()) {
    const report::Style style = report::style_for(STDERR_FILENO);
    std::fputs(report::render_comparison_verdict(comparison, style).c_str(), stderr);
  }
  const auto as_json = [&] {
    Json file = to_json(comparison);
    file["passed"] = exit_code == 0;
    return result::to_text(file);
  };
  report::write_files(
      {{options.json, as_json}, {options.junit, [&] { return report::render_junit(comparison); }}});
  return exit_code;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .summary = "find regressions between two result files, or folders of them",
          .example =
              "rdmascope connect node7 --repeat 5 --json old.json\n"
              "rdmascope connect node7 --repeat 5 --json new.json\n"
              "rdmascope compare old.json new.json",
          .operands = "OLD NEW",
          .options = options::describe<CompareOptions>(),
          .run = compare_runs};
}

}  // namespace rdmascope::app
