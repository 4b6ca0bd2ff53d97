#include "app/benchmark_command.h"
#include "app/command.h"
#include "app/devices_command.h"
#include "app/serve_command.h"
#if __has_include("app/mesh_command.h")
#include "app/mesh_command.h"
#endif
#if __has_include("app/doctor_command.h")
#include "app/doctor_command.h"
#endif
#if __has_include("app/run_command.h")
#include "app/run_command.h"
#endif
#if __has_include("app/compare_command.h")
#include "app/compare_command.h"
#endif
#if __has_include("app/report_command.h")
#include "app/report_command.h"
#endif
#if __has_include("app/compat/cmtime.h")
#include "app/compat/cmtime.h"
#endif
#if __has_include("app/compat/ucmatose.h")
#include "app/compat/ucmatose.h"
#endif
#if __has_include("app/compat/resource_lat.h")
#include "app/compat/resource_lat.h"
#endif
#if __has_include("app/manual_command.h")
#include "app/manual_command.h"
#endif

namespace rdmascope::app {
namespace {

std::vector<Command> list_commands() {
  std::vector<Command> commands{serve_command()};
  for (const bench::Benchmark* benchmark : bench::all_benchmarks()) {
    // doctor shares only the server with the benchmarks.
    if (benchmark->name != "doctor") commands.push_back(benchmark_command(*benchmark));
  }
  commands.push_back(devices_command());
#if __has_include("app/mesh_command.h")
  commands.push_back(mesh_command());
#endif
#if __has_include("app/run_command.h")
  commands.push_back(run_command());
#endif
#if __has_include("app/doctor_command.h")
  commands.push_back(doctor_command());
#endif
#if __has_include("app/compare_command.h")
  commands.push_back(compare_command());
#endif
#if __has_include("app/report_command.h")
  commands.push_back(report_command());
#endif
#if __has_include("app/manual_command.h")
  commands.push_back(manual_command());
#endif
#if __has_include("app/compat/cmtime.h")
  commands.push_back(compat::cmtime_command());
#endif
#if __has_include("app/compat/ucmatose.h")
  commands.push_back(compat::ucmatose_command("ucmatose"));
  commands.push_back(compat::ucmatose_command("cmatose"));
#endif
#if __has_include("app/compat/resource_lat.h")
  commands.push_back(compat::resource_lat_command());
#endif
  return commands;
}

}  // namespace

const std::vector<Command>& all_commands() {
  static const std::vector<Command> kAll = list_commands();
  return kAll;
}

}  // namespace rdmascope::app
