#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command devices_command();

}  // namespace rdmascope::app
