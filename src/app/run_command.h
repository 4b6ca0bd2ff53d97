#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command run_command();

}  // namespace rdmascope::app
