#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command compare_command();

}  // namespace rdmascope::app
