#include "app/command_list.h"

#include "benchmarks/list.h"
#include "compat/commands.h"

namespace rdmascope::app {
namespace {

std::vector<Command> list_commands() {
  std::vector<Command> commands{serve_command()};
  for (const Benchmark* benchmark : benchmarks::all()) {
    commands.push_back(benchmark_command(*benchmark));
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
