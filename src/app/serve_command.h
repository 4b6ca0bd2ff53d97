#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command serve_command();

}  // namespace rdmascope::app
