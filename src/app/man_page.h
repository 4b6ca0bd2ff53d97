#pragma once

#include "options/command.h"

namespace rdmascope::app {

/// rdmascope(1), in roff.
std::string man_page(const std::vector<Command>& commands);

}  // namespace rdmascope::app
