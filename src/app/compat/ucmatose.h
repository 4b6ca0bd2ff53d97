#pragma once

#include "app/command.h"

namespace rdmascope::app::compat {

/// The tool goes by two names, ucmatose and cmatose.
Command ucmatose_command(std::string name);

}  // namespace rdmascope::app::compat
