#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command mesh_command();

}  // namespace rdmascope::app
