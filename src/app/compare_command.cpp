#include <unistd.h>

#include <algorithm>

#include "app/command_list.h"
#include "base/text.h"
#include "catalog/schemas.h"
#include "host/sysfs.h"
#include "judge/verdict.h"
#include "report/formats.h"
#include "report/output.h"
#include "report/views.h"
#include "result/document.h"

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
               "exit with 125 if a main figure leaves a regression open, or NEW was not measured");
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

int compare_runs(const Invocation& invocation) {
  const auto options = options::from_settings<CompareOptions>(invocation.settings);
  const result::ComparisonRules rules{.threshold = options.threshold / 100,
                                      .statistics = parse_statistics(options.statistics),
                                      .figures = parse_patterns(options.figures),
                                      .schema_of = schema_of};
  report::check_files({{"json", options.json, report::FileKind::comparison},
                       {"junit", options.junit, report::FileKind::junit}});
  const auto old_runs = read_runs(invocation.operands[0]);
  const auto new_runs = read_runs(invocation.operands[1]);
  const result::Comparison comparison = result::compare(old_runs, new_runs, rules);
  const result::Verdict verdict = judge::verdict_of(comparison, options.strict);
  const report::Blocks last_lines = report::verdict_view(verdict, "NEW against OLD");
  if (!options.quiet && options.json != "-" && options.junit != "-") {
    print(report::comparison_view(comparison, options.all) + last_lines, stdout);
  } else if (verdict.outcome != result::Outcome::pass) {
    print(report::too_few_repetitions_view(comparison) + last_lines, stderr);
  }
  report::write_files(
      {{options.json, [&] { return result::to_text(to_json(comparison, verdict)); }},
       {options.junit, [&] { return report::render_junit(comparison, verdict); }}});
  return judge::exit_code_of(verdict.outcome, Interrupt::never());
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
