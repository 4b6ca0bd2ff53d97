#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command compare_command();

}  // namespace rdmascope::app
