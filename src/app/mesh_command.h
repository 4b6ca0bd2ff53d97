#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command mesh_command();

}  // namespace rdmascope::app
