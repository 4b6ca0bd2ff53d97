#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "app/command_list.h"
#include "judge/verdict.h"
#include "report/output.h"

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
  return execute({.runs = {run_of(benchmark, settings, peers)}}, invocation);
}

std::string operands_of(const Benchmark& benchmark) {
  if (benchmark.peers == PeerCount::one) return "[PEER]";
  if (benchmark.peers == PeerCount::several) return "[PEER...]";
  std::string name(benchmark.operand);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name.empty() ? name : name + "...";
}

}  // namespace

Run run_of(const Benchmark& benchmark, const options::Settings& settings,
           const std::vector<std::string>& peers) {
  Run run{
      std::string(benchmark.name),
      {make_job(benchmark, settings)},
      peers,
      options::from_settings<RunOptions>(settings),
      judge::read_expectations(options::from_settings<ExpectOptions>(settings).expect, benchmark)};
  options::from_settings<LaunchOptions>(settings).check();
  if (peers.empty() && settings.contains("launch"))
    throw usage_error("--launch needs a PEER to start the server on", "name one, or leave it out");
  return run;
}

report::OutputOptions output_of(const Plan& plan, const Invocation& invocation) {
  const options::Settings& settings = invocation.settings;
  auto output = options::from_settings<report::OutputOptions>(settings);
  output.live = options::from_settings<report::LiveOption>(settings).live;
  output.bad_hosts = options::from_settings<report::BadHostsOption>(settings).bad_hosts;
  std::error_code missing;
  if (settings.contains("hosts") &&
      std::filesystem::equivalent(settings.at("hosts"), output.bad_hosts, missing))
    throw usage_error("--bad-hosts would overwrite the list of --hosts", "name another file");
  output.is_terse =
      output.quiet && plan.name.empty() && plan.runs.front().jobs.front().benchmark->examines_path;
  if (settings.contains("junit")) output.junit = settings.at("junit");
  for (const Run& run : plan.runs) {
    for (size_t job = 0; job < run.jobs.size() && !run.is_mesh(); ++job) {
      const Json& point = run.jobs[job].points.front();
      result::add_once(output.others, {"trace", point.value("trace", ""), report::FileKind::trace});
      result::add_once(output.others,
                       {"profile", point.value("profile", ""), report::FileKind::profile});
    }
  }
  report::check_files(output.files());
  return output;
}

int execute(const Plan& plan, const Invocation& invocation, const DocumentSink& complete) {
  const report::OutputOptions output = output_of(plan, invocation);
  Runner runner(plan, invocation, [&](const result::Document& stuck) {
    report::ProgressLine::clear();
    report::publish(stuck, output);
  });
  result::Document& document = runner.document();
  output.begin();
  report::LiveOutput live(runner.progress(), output);
  runner.run([&](result::Document& so_far) { live.save(so_far); });
  const std::optional<Fault> lost = live.finish(document);
  const Job& first = plan.runs.front().jobs.front();
  if (complete) complete(document);
  runner.judge();
  if (lost) {
    report::print_fault(*lost);
    judge::add_failure(document, lost->headline());
  }
  report::publish(document, output, !plan.name.empty() || first.is_survey);
  return judge::exit_code_of(document, invocation.interrupt);
}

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

}  // namespace rdmascope::app
