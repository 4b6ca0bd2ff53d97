#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command serve_command();

}  // namespace rdmascope::app
