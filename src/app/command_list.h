#pragma once

#include "options/command.h"

namespace rdmascope::app {

const std::vector<Command>& all_commands();

}  // namespace rdmascope::app
