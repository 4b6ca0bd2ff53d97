#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command run_command();

}  // namespace rdmascope::app
