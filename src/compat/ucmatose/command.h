#pragma once

#include "options/command.h"

namespace rdmascope::compat {

/// The tool goes by two names, ucmatose and cmatose.
Command ucmatose_command(std::string name);

}  // namespace rdmascope::compat
