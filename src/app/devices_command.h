#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command devices_command();

}  // namespace rdmascope::app
