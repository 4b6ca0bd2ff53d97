#include "app/command_line.h"
#include "app/output.h"
#include "bench/startup/fresh_process.h"
#include "host/limits.h"
#include "host/signals.h"

int main(int argc, char** argv) {
  using namespace rdmascope;
  try {
    if (bench::startup::is_fresh_process(argc, argv)) return bench::startup::run_fresh_process();
    host::raise_open_file_limit();
    host::catch_interruptions();
    return app::run_command_line({argv, argv + argc});
  } catch (const std::exception&) {
    return app::print_fault(current_fault());
  }
}
