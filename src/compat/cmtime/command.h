#pragma once

#include "options/command.h"

namespace rdmascope::compat {

Command cmtime_command();

}  // namespace rdmascope::compat
