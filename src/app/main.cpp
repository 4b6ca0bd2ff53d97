#include <cstdio>

#include "app/command_line.h"
#include "app/exit_code.h"
#include "bench/startup/fresh_process.h"
#include "diagnosis/explain.h"
#include "host/limits.h"
#include "host/signals.h"
#include "report/text.h"

int main(int argc, char** argv) {
  using namespace rdmascope;
  try {
    if (bench::startup::is_fresh_process(argc, argv)) return bench::startup::run_fresh_process();
    host::raise_open_file_limit();
    host::catch_interruptions();
    return app::run_command_line({argv, argv + argc});
  } catch (const std::exception&) {
    const Fault fault = diagnosis::explain(current_fault());
    std::fputs(report::render_fault(fault, report::style_for(fileno(stderr))).c_str(), stderr);
    return app::exit_code_of(fault);
  }
}
