#pragma once

#include "base/stop.h"
#include "options/command.h"

namespace rdmascope::app {

/// Reads the whole command line and runs what it asks for. Gives the exit code, or throws.
int run_command_line(const std::vector<std::string>& words, const Interrupt& interrupt);

}  // namespace rdmascope::app
