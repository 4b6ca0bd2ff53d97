#include "app/benchmark_command.h"
#include "app/command.h"
#include "app/compare_command.h"
#include "app/compat/cmtime.h"
#include "app/compat/resource_lat.h"
#include "app/compat/ucmatose.h"
#include "app/devices_command.h"
#include "app/doctor_command.h"
#include "app/manual_command.h"
#include "app/mesh_command.h"
#include "app/report_command.h"
#include "app/run_command.h"
#include "app/serve_command.h"

namespace rdmascope::app {
namespace {

std::vector<Command> list_commands() {
  std::vector<Command> commands{serve_command()};
  for (const bench::Benchmark* benchmark : bench::all_benchmarks()) {
    // doctor shares only the server with the benchmarks.
    if (benchmark->name != "doctor") commands.push_back(benchmark_command(*benchmark));
  }
  commands.insert(commands.end(),
                  {mesh_command(), run_command(), devices_command(), doctor_command(),
                   compare_command(), report_command(), manual_command(), compat::cmtime_command(),
                   compat::ucmatose_command("ucmatose"), compat::ucmatose_command("cmatose"),
                   compat::resource_lat_command()});
  return commands;
}

}  // namespace

const std::vector<Command>& all_commands() {
  static const std::vector<Command> kAll = list_commands();
  return kAll;
}

}  // namespace rdmascope::app
