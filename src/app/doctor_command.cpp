#include "app/doctor_command.h"

#include <algorithm>
#include <array>

#include "app/benchmark_command.h"
#include "doctor/doctor.h"
#include "report/progress_line.h"
#include "run/exit_code.h"
#include "run/runner.h"

namespace rdmascope::app {
namespace {

int run_doctor(const Invocation& invocation) {
  const Job job = make_job(doctor::kBenchmark, invocation.settings);
  const auto output = options::from_settings<report::OutputOptions>(invocation.settings);
  output.check();
  Runner runner(invocation, report::sink_for(output));
  {
    const report::ProgressLine progress_line(runner.progress(), output);
    runner.run(job, invocation.operands, options::from_settings<RunOptions>(invocation.settings));
  }
  doctor::diagnose_without_peer(runner.document().results.front());
  report::publish(runner.document(), output);
  return exit_code_of(runner.document().results, invocation.interrupt);
}

}  // namespace

Command doctor_command() {
  constexpr auto kForMeasuring =
      std::to_array<std::string_view>({"threads", "cpus", "repeat", "csv", "histogram"});
  Command command = benchmark_command(doctor::kBenchmark);
  std::erase_if(command.options, [&](const options::Option& option) {
    return std::ranges::count(kForMeasuring, option.name) > 0;
  });
  command.run = run_doctor;
  return command;
}

}  // namespace rdmascope::app
