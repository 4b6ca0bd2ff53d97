#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "app/command_list.h"
#include "app/plan/built_in.h"
#include "app/plan/verdict.h"
#include "app/plan/workload_plans.h"
#include "app/port_use.h"
#include "base/units.h"
#include "benchmarks/list.h"
#include "host/files.h"
#include "report/live_output.h"
#include "report/plan_view.h"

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
      "name a plan file, or nccl, kv-cache, storage or rpc; for a server, use --peer " +
          operands.front());
}

plan::Plan load_plan(const Invocation& invocation) {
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

void run_meshes(const plan::Run& run, MeshServers& servers, Runner& runner,
                const DocumentSink& save, const Interrupt& interrupt) {
  for (const MeshJob& job : run.mesh_jobs) {
    try {
      MeshLead(job, servers.call(job, runner.progress(), interrupt), runner.progress(), interrupt)
          .run_into(runner.document(), save);
    } catch (const Error& error) {
      collect_into(runner.document())(
          never_started(*job.benchmark, job.points.front(), error.fault()));
    }
    if (interrupt.is_raised()) return;
  }
}

plan::Checks run_all(const plan::Plan& plan, Runner& runner, const LaunchOptions& launch,
                     const report::OutputOptions& output, const Interrupt& interrupt) {
  // By what tells them apart, so that the runs of a plan share them.
  std::map<std::string, MeshServers> mesh_servers;
  report::LiveOutput live(runner.progress(), output);
  runner.after_each_point(live.saver());
  const std::vector<result::Result>& results = runner.document().results;
  plan::Checks checks(interrupt);
  // Once nothing more can be measured, each later job would wait out the same timeout.
  bool can_go_on = true;
  for (const plan::Run& run : plan.runs) {
    const size_t first = results.size();
    if (!run.is_mesh()) {
      for (const Job& job : run.jobs)
        can_go_on = can_go_on && runner.run(job, run.peers, run.options,
                                            port_use_of(job, run.peers, PortUse::in_turn));
    } else if (!interrupt.is_raised()) {
      const std::string key = fmt::format("{} {} {}", run.host_list, run.options.port,
                                          run.mesh_jobs.front().local_parameters.dump());
      run_meshes(run, mesh_servers.try_emplace(key, run.hosts, launch).first->second, runner,
                 live.saver(), interrupt);
    }
    checks.add(run, std::span(results).subspan(first));
  }
  live.finish(runner.document());
  return checks;
}

BenchmarkList benchmarks_on_several_ports(const plan::Plan& plan) {
  BenchmarkList list;
  for (const plan::Run& run : plan.runs) {
    for (const Job& job : run.jobs) {
      if (!run.is_mesh() && port_use_of(job, run.peers, PortUse::in_turn) != PortUse::best)
        result::add_once(list, job.benchmark);
    }
  }
  return list;
}

// Also under --quiet: the verdict may not mean what its reader thinks.
void warn_of_doubtful_bounds(const plan::Plan& plan) {
  report::Result doubts;
  for (const plan::Run& run : plan.runs) {
    for (const plan::Expectation& expectation : run.expectations) {
      if (!expectation.doubt().empty())
        doubts.warnings.push_back(run.name + ": " + expectation.doubt());
    }
  }
  std::fputs(report::render_problems({&doubts, 1}, report::style_for(STDERR_FILENO)).c_str(),
             stderr);
}

int run_plan(const Invocation& invocation) {
  const auto options = options::from_settings<PlanOptions>(invocation.settings);
  auto output = options::from_settings<report::OutputOptions>(invocation.settings);
  output.junit = options.junit;
  output.live = options::from_settings<report::LiveOption>(invocation.settings).live;
  if (options.show) {
    fmt::print("{}", text_of_plan(invocation.operands));
    return 0;
  }
  const plan::Plan plan = load_plan(invocation);
  if (!options.hosts.empty() && std::ranges::none_of(plan.runs, &plan::Run::is_mesh))
    throw usage_error("--hosts was given, and the plan holds no mesh",
                      "give a run a pattern, such as pattern = \"pairs\"");
  output.check(invocation.operands);
  options.launch.check();
  warn_of_doubtful_bounds(plan);
  const BenchmarkList on_several_ports = benchmarks_on_several_ports(plan);
  if (options.check) {
    if (!output.quiet) fmt::print("the plan is valid: {}\n", format_count(plan.runs.size(), "run"));
    return 0;
  }
  const bool serves_itself = std::ranges::any_of(plan.runs, [](const plan::Run& run) {
    return run.has_two_ends() && !run.is_mesh() && run.peers.empty();
  });
  Runner runner(invocation, report::sink_for(output),
                serves_itself ? benchmarks::all() : BenchmarkList(), on_several_ports);
  const plan::Checks checks = run_all(plan, runner, options.launch, output, invocation.interrupt);
  runner.document().tool["plan"] = checks.to_json(plan.name);
  // What was skipped is no error, unless it decides the verdict.
  report::publish(runner.document(), output, checks.verdict() != report::PlanOutcome::unsupported);
  return checks.exit_code();
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "run a suite of benchmarks from a TOML file, or a built-in one",
          .example =
              "rdmascope run\nrdmascope run nccl --peer node7\nrdmascope run acceptance.toml "
              "--peer node7 --json node3.json",
          .operands = "[PLAN]",
          .options = options::describe<PlanOptions>() + plan_overrides() +
                     options::describe<report::OutputOptions>() +
                     options::describe<report::LiveOption>(),
          .run = run_plan};
}

}  // namespace rdmascope::app
