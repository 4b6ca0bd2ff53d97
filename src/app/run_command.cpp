#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "app/command_list.h"
#include "app/plan/built_in.h"
#include "app/plan/plan.h"
#include "base/units.h"
#include "host/files.h"
#include "report/views.h"

namespace rdmascope::app {
namespace {

struct PlanOptions {
  std::string peer;
  std::string hosts;
  LaunchOptions launch;
  std::string junit;
  bool check = false;
  bool show = false;

  void describe(options::Table& table) {
    table.text("peer", "PEER", peer, "the server for every run; by default one on this host");
    table.text("hosts", "FILE", hosts, "the hosts of every mesh in the plan: a file, or a list");
    launch.describe(table);
    table.text("junit", "FILE", junit, "write the checks as JUnit XML; - is standard output");
    table.flag("check", check, "check the plan, and run nothing");
    table.flag("show", show, "print a built-in plan, to start your own from");
  }
};

// What the command line can set for all runs, over the plan's own values.
options::Description plan_overrides() {
  options::Description description =
      options::describe<CommonOptions>() + options::describe<RunOptions>();
  std::erase_if(description, [](const auto& option) { return option.sweeps; });
  return description;
}

// Nothing if the command names a file, which wins over a built-in plan of its name.
std::optional<std::string_view> built_in_plan(const std::vector<std::string>& operands) {
  if (operands.empty()) return plan::kBuiltInPlan;
  for (const auto& [name, text] : plan::kWorkloadPlans) {
    std::error_code ignored;
    const auto status = std::filesystem::status(name, ignored);
    if (name == operands.front() && (!exists(status) || is_directory(status))) return text;
  }
  return {};
}

std::string text_of_plan(const std::vector<std::string>& operands) {
  if (const auto text = built_in_plan(operands)) return std::string(*text);
  return host::read_file(
      operands.front(),
      "name a plan file, or cluster, nccl, kv-cache, storage or rpc; for a server, use --peer " +
          operands.front());
}

Plan load_plan(const Invocation& invocation) {
  // A bad value here must not be blamed on a line of the plan.
  const Json values = options::expand(plan_overrides(), invocation.settings).front();
  options::from_json<CommonOptions>(values).port.validate();
  options::Settings overrides = invocation.settings;
  std::erase_if(overrides, [known = plan_overrides()](const auto& setting) {
    return setting.first != "peer" && setting.first != "hosts" &&
           options::find(known, setting.first) == nullptr;
  });
  const std::vector<std::string>& operands = invocation.operands;
  return plan::parse_plan(text_of_plan(operands),
                          built_in_plan(operands) ? "the built-in plan" : operands.front(),
                          overrides, invocation.interrupt);
}

// Also under --quiet: the verdict may not mean what its reader thinks.
void warn_of_doubtful_bounds(const Plan& plan) {
  Result doubts;
  for (const Run& run : plan.runs) {
    for (const judge::Expectation& expectation : run.expectations) {
      if (!expectation.doubt().empty())
        doubts.warnings.push_back(run.name + ": " + expectation.doubt());
    }
  }
  print(report::problems_view({&doubts, 1}), stderr);
}

int run_plan(const Invocation& invocation) {
  const auto options = options::from_settings<PlanOptions>(invocation.settings);
  if (options.show) {
    fmt::print("{}", text_of_plan(invocation.operands));
    return 0;
  }
  const Plan plan = load_plan(invocation);
  if (!options.hosts.empty() && std::ranges::none_of(plan.runs, &Run::is_mesh))
    throw usage_error("--hosts was given, and the plan holds no mesh",
                      "give a run a pattern, such as pattern = \"pairs\"");
  options.launch.check();
  warn_of_doubtful_bounds(plan);
  for (const Run& run : plan.runs) {
    for (const Job& job : run.jobs) port_use_of(plan, run, job);
  }
  if (options.check) {
    for (const Run& run : plan.runs) {
      if (!run.options.token.token_file.empty()) run.options.token.read(invocation.interrupt);
    }
    if (!output_of(plan, invocation).quiet)
      fmt::print("the plan is valid: {}\n", format_count(plan.runs.size(), "run"));
    return 0;
  }
  return execute(plan, invocation);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "run a suite of benchmarks from a TOML file, or a built-in one",
          .example =
              "rdmascope run\nrdmascope run cluster --hosts 'node[01-16]' --launch ssh\n"
              "rdmascope run nccl --peer node7\nrdmascope run acceptance.toml "
              "--peer node7 --json node3.json",
          .operands = "[PLAN]",
          .options = options::describe<PlanOptions>() + plan_overrides() +
                     options::describe<report::OutputOptions>() +
                     options::describe<report::LiveOption>() +
                     options::describe<report::BadHostsOption>(),
          .run = run_plan};
}

}  // namespace rdmascope::app
