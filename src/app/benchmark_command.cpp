#include "app/benchmark_command.h"

#include <fmt/format.h>

#include <cctype>

#include "report/progress_line.h"
#include "run/exit_code.h"
#include "run/runner.h"

namespace rdmascope::app {
namespace {

// The user typed the operand as a word, so a mistake in it must not name a flag.
Job job_of(const Benchmark& benchmark, const options::Settings& settings) {
  try {
    return make_job(benchmark, settings);
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.message.starts_with(fmt::format("--{} ", benchmark.operand))) {
      fault.message.replace(0, 2, "the ");
    }
    throw Error(fault);
  }
}

int run_benchmark(const Benchmark& benchmark, const Invocation& invocation) {
  options::Settings settings = invocation.settings;
  std::vector<std::string> peers = invocation.operands;
  if (!benchmark.operand.empty()) {
    settings[std::string(benchmark.operand)] =
        fmt::format("{}", fmt::join(std::exchange(peers, {}), ","));
  }
  const Job job = job_of(benchmark, settings);
  const auto run_options = options::from_settings<RunOptions>(settings);
  const auto output = options::from_settings<report::OutputOptions>(settings);
  output.check();

  Runner runner(invocation, report::sink_for(output),
                peers.empty() && benchmark.peers != PeerCount::none ? BenchmarkList{&benchmark}
                                                                    : BenchmarkList());
  {
    const report::ProgressLine progress_line(runner.progress(), output);
    runner.run(job, peers, run_options);
  }
  report::publish(runner.document(), output, job.is_survey);
  return exit_code_of(runner.document().results, invocation.interrupt, job.is_survey);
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
  options::Description description = benchmark.describe() + options::describe<RunOptions>() +
                                     options::describe<report::OutputOptions>();
  std::erase_if(description, [&](const options::Option& option) {
    const bool needs_peer = option.name == "port" || option.name == "token-file";
    return option.name == benchmark.operand || (needs_peer && benchmark.peers == PeerCount::none);
  });
  return {.name = std::string(benchmark.name),
          .summary = std::string(benchmark.summary),
          .example = std::string(benchmark.example),
          .operands = operands_of(benchmark),
          .options = std::move(description),
          .run = [&benchmark](const Invocation& invocation) {
            return run_benchmark(benchmark, invocation);
          }};
}

}  // namespace rdmascope::app
