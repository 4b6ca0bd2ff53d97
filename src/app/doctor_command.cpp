#include "app/doctor_command.h"

#include <algorithm>
#include <array>

#include "app/benchmark_command.h"
#include "app/exit_code.h"
#include "app/progress_line.h"
#include "app/runner.h"
#include "bench/doctor/doctor.h"

namespace rdmascope::app {
namespace {

int run_doctor(const Invocation& invocation) {
  const bench::Job job = bench::make_job(bench::doctor::kBenchmark, invocation.settings);
  const auto output = options::from_settings<OutputOptions>(invocation.settings);
  output.check();
  Runner runner(invocation.command_line, output, false);
  {
    const ProgressLine progress_line(runner.progress(), output);
    runner.run(job, invocation.operands, options::from_settings<RunOptions>(invocation.settings));
  }
  bench::doctor::diagnose_without_peer(runner.document().results.front());
  publish(runner.document(), output);
  return exit_code_of(runner.document().results);
}

}  // namespace

Command doctor_command() {
  constexpr auto kForMeasuring =
      std::to_array<std::string_view>({"threads", "cpus", "repeat", "csv", "histogram"});
  Command command = benchmark_command(bench::doctor::kBenchmark);
  std::erase_if(command.options, [&](const options::Option& option) {
    return std::ranges::count(kForMeasuring, option.name) > 0;
  });
  command.run = run_doctor;
  return command;
}

}  // namespace rdmascope::app
