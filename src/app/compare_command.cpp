#include "app/compare_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "benchmarks/list.h"
#include "host/output_file.h"
#include "host/sysfs.h"
#include "report/comparison_view.h"
#include "result/format.h"
#include "run/benchmark.h"
#include "run/exit_code.h"

namespace rdmascope::app {
namespace {

struct CompareOptions {
  double threshold = 5;
  std::string statistics = "p50,mean,p99";
  bool all = false;
  std::string json;
  bool quiet = false;

  void describe(options::Table& table) {
    table.number("threshold", threshold, "the smallest slowdown that counts, in percent");
    table.text("statistics", "LIST", statistics, "which to compare of each step");
    table.flag("all", all, "show every figure, not only the main ones and those that changed");
    table.text("json", "FILE", json, "write the comparison as JSON; - is standard output");
    table.flag("quiet", quiet, "print only a regression");
  }
};

std::vector<std::string> parse_statistics(const std::string& list) {
  const std::vector<std::string> known{"min", "p50", "p90", "p99", "p999", "max", "mean"};
  std::vector<std::string> names = split(list, ',');
  for (std::string& name : names) {
    if (name == "p99.9") name = "p999";
    if (std::ranges::count(known, name) > 0) continue;
    throw usage_error("--statistics cannot have '" + name + "'",
                      fmt::format("give some of {}", fmt::join(known, ",")));
  }
  return names;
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

// Beside the local and probed parameters, an option at its default is incidental: a file from
// before that option existed does not name it.
result::IsIncidental incidental_parameters() {
  std::map<std::string, options::Description, std::less<>> descriptions;
  for (const Benchmark* benchmark : benchmarks::all()) {
    descriptions.emplace(benchmark->name, benchmark->describe());
  }
  return [descriptions](const result::Result& result, const std::string& key) {
    if (result::is_local_or_probed(result, key)) return true;
    const auto known = descriptions.find(result.benchmark);
    if (known == descriptions.end()) return false;
    const auto option = std::ranges::find(known->second, key, &options::Option::key);
    return option != known->second.end() && option->value == result.parameters.at(key);
  };
}

int compare_runs(const Invocation& invocation) {
  const auto options = options::from_settings<CompareOptions>(invocation.settings);
  const result::ComparisonRules rules{.threshold = options.threshold / 100,
                                      .statistics = parse_statistics(options.statistics),
                                      .is_incidental = incidental_parameters()};
  if (!options.json.empty()) host::check_writable(options.json, "json");
  const auto old_runs = read_runs(invocation.operands[0]);
  const auto new_runs = read_runs(invocation.operands[1]);
  const result::Comparison comparison = result::compare(old_runs, new_runs, rules);

  if (!options.json.empty()) host::write_file(options.json, result::to_text(to_json(comparison)));
  if (!options.quiet && options.json != "-") {
    const report::Style style = report::style_for(STDOUT_FILENO);
    std::fputs(report::render_comparison(comparison, options.all, style).c_str(), stdout);
  } else if (!comparison.passes()) {
    const report::Style style = report::style_for(STDERR_FILENO);
    std::fputs(report::render_comparison_verdict(comparison, style).c_str(), stderr);
  }
  return comparison.passes() ? 0 : kExitFailed;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .summary = "did it get slower? OLD and NEW are result files, or folders of them",
          .example =
              "rdmascope connect node7 --repeat 5 --json old.json\n"
              "rdmascope connect node7 --repeat 5 --json new.json\n"
              "rdmascope compare old.json new.json",
          .operands = "OLD NEW",
          .options = options::describe<CompareOptions>(),
          .run = compare_runs};
}

}  // namespace rdmascope::app
