#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "app/command_list.h"
#include "app/plan/verdict.h"
#include "app/port_use.h"
#include "base/text.h"
#include "doctor/doctor.h"
#include "report/live_output.h"
#include "run/exit_code.h"
#include "run/runner.h"

namespace rdmascope::app {
namespace {

struct ExpectOptions {
  std::string expect;

  void describe(options::Table& table) {
    table
        .text("expect", "EXPR", expect,
              "exit with 1 unless every point meets this, such as 'p99 < 2ms'")
        .repeatable()
        .for_measuring();
  }
};

// The command as a plan's run, which is what expectations are checked on.
plan::Run run_of(const Job& job, const std::vector<std::string>& peers,
                 const options::Settings& settings) {
  plan::Run run{.name = std::string(job.benchmark->name),
                .jobs = {job},
                .peers = peers,
                .options = options::from_settings<RunOptions>(settings)};
  const std::string lines = options::from_settings<ExpectOptions>(settings).expect;
  if (lines.empty()) return run;
  for (const std::string& text : split(lines, '\n')) {
    const std::string doubt = run.expectations.emplace_back(text, *job.benchmark).doubt();
    if (!doubt.empty()) throw usage_error("--expect needs a unit in '" + text + "'", doubt);
  }
  return run;
}

/// `amend` may add to the first result before it is published.
int run_job(const Job& job, const std::vector<std::string>& peers, const Invocation& invocation,
            const BenchmarkList& served_locally,
            const std::function<void(result::Result&)>& amend = {}) {
  const plan::Run run = run_of(job, peers, invocation.settings);
  auto output = options::from_settings<report::OutputOptions>(invocation.settings);
  output.live = options::from_settings<report::LiveOption>(invocation.settings).live;
  output.profile = job.points.front().value("profile", "");
  output.check();
  options::from_settings<LaunchOptions>(invocation.settings).check();
  if (peers.empty() && invocation.settings.contains("launch"))
    throw usage_error("--launch needs a PEER to start the server on", "name one, or leave it out");

  const PortUse use = port_use_of(job, peers, PortUse::best);
  Runner runner(invocation, report::sink_for(output), served_locally,
                use == PortUse::best ? BenchmarkList() : BenchmarkList{job.benchmark});
  report::LiveOutput live(runner.progress(), output);
  runner.after_each_point(live.saver());
  runner.run(job, peers, run.options, use);
  result::Document& document = runner.document();
  live.finish(document);
  if (amend) amend(document.results.front());
  int exit_code = exit_code_of(document.results, invocation.interrupt, job.is_survey);
  if (!run.expectations.empty()) {
    plan::Checks checks(invocation.interrupt);
    checks.add(run, document.results);
    document.tool["plan"] = checks.to_json("--expect");
    if (exit_code == 0) exit_code = checks.exit_code();
  }
  report::publish(document, output, job.is_survey);
  return exit_code;
}

int run_benchmark(const Benchmark& benchmark, const options::Option& operand,
                  const Invocation& invocation) {
  options::Settings settings = invocation.settings;
  if (settings.contains("live")) settings.emplace("interval", "1s");
  std::vector<std::string> peers = invocation.operands;
  if (operand.is_operand) {
    settings[operand.name] = fmt::format("{}", fmt::join(std::exchange(peers, {}), ","));
    // Checked here, so that a mistake in it names no flag.
    options::expand({operand}, settings);
  }
  const bool serves_itself = peers.empty() && benchmark.peers != PeerCount::none;
  return run_job(make_job(benchmark, settings), peers, invocation,
                 serves_itself ? BenchmarkList{&benchmark} : BenchmarkList());
}

std::string operands_of(const Benchmark& benchmark) {
  if (benchmark.peers == PeerCount::one) return "[PEER]";
  if (benchmark.peers == PeerCount::several) return "[PEER...]";
  std::string name(benchmark.operand);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name.empty() ? name : name + "...";
}

}  // namespace

Command benchmark_command(const Benchmark& benchmark) {
  const bool has_peers = benchmark.peers != PeerCount::none;
  options::Description description =
      benchmark.describe() +
      (has_peers ? options::describe<RunOptions>() + options::describe<LaunchOptions>()
                 : options::describe<RepeatOptions>()) +
      options::describe<ExpectOptions>() + options::describe<report::OutputOptions>();
  if (options::find(description, "interval") != nullptr)
    description = description + options::describe<report::LiveOption>();
  options::Option operand{.refers_to = options::Refers::host};
  if (!benchmark.operand.empty()) {
    const auto declared = std::ranges::find(description, benchmark.operand, &options::Option::name);
    operand = *declared;
    operand.is_operand = true;
    description.erase(declared);
  }
  return {.name = std::string(benchmark.name),
          .summary = std::string(benchmark.summary),
          .example = std::string(benchmark.example),
          .operands = operands_of(benchmark),
          .options = std::move(description),
          .run =
              [&benchmark, operand](const Invocation& invocation) {
                return run_benchmark(benchmark, operand, invocation);
              },
          .operand = operand};
}

Command doctor_command() {
  Command command = benchmark_command(doctor::kBenchmark);
  std::erase_if(command.options, std::mem_fn(&options::Option::is_for_measuring));
  command.run = [](const Invocation& invocation) {
    return run_job(make_job(doctor::kBenchmark, invocation.settings), invocation.operands,
                   invocation, {}, doctor::diagnose_without_peer);
  };
  return command;
}

}  // namespace rdmascope::app
