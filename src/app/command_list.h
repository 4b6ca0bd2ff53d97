#pragma once

#include "options/command.h"
#include "report/output.h"
#include "rounds/runner.h"

namespace rdmascope::app {

/// Reads the whole command line and runs what it asks for. Gives the exit code, or throws.
int run_command_line(const std::vector<std::string>& words, const Interrupt& interrupt);

const std::vector<Command>& all_commands();

/// All that a command which measures comes to: runs the plan, has it judged, publishes it, and
/// gives the exit code. `complete` may add to the results before they are judged.
int execute(const Plan& plan, const Invocation& invocation, const DocumentSink& complete = {});
/// The run that a benchmark's command is.
Run run_of(const Benchmark& benchmark, const options::Settings& settings,
           const std::vector<std::string>& peers);
/// The same as `rdmascope mesh` with these settings.
int run_mesh(const options::Settings& settings, const Invocation& invocation,
             const DocumentSink& complete = {});
Plan plan_of_listed_mesh(const options::Settings& settings);
/// Where that would write. Throws as check_files does.
report::OutputOptions output_of(const Plan& plan, const Invocation& invocation);

Command benchmark_command(const Benchmark& benchmark);
Command devices_command();
Command doctor_command();
/// Prints the man page, or a shell's completions, from the commands' own descriptions.
Command manual_command();
Command mesh_command();
Command compare_command();
Command report_command();
Command run_command();
Command serve_command();

constexpr std::string_view kTagline =
    "measures what RDMA costs, from opening the device to the last byte";

std::string program_help();
std::string command_help(const Command& command);
/// "rdmascope connect [OPTIONS] [PEER]"
std::string usage_line(const Command& command);
/// "-c, --connections N"
std::string option_synopsis(const options::Option& option);
/// Its help, with its default and whether it sweeps.
std::string option_explanation(const options::Option& option);

}  // namespace rdmascope::app
