#pragma once

#include "options/command.h"

namespace rdmascope::app {

/// Prints the man page, or a shell's completions, from the commands' own descriptions.
Command manual_command();

}  // namespace rdmascope::app
