#include "app/command_list.h"
#include "benchmarks/startup/trial.h"
#include "host/files.h"
#include "host/limits.h"
#include "host/process.h"
#include "judge/verdict.h"
#include "report/output.h"

int main(int argc, char** argv) {
  using namespace rdmascope;
  const Interrupt* interrupt = &Interrupt::never();
  int exit_code = 0;
  try {
    if (benchmarks::startup::is_fresh_process(argc, argv))
      return benchmarks::startup::run_fresh_process();
    host::reserve_standard_streams();
    host::raise_open_file_limit();
    interrupt = &host::catch_interruptions();
    exit_code = app::run_command_line({argv, argv + argc}, *interrupt);
    host::check_standard_output();
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    report::print_fault(fault);
    if (exit_code == 0 || exit_code == judge::exit_code_of(result::Outcome::undecided, *interrupt))
      exit_code = judge::exit_code_of(fault, *interrupt);
  }
  return exit_code;
}
