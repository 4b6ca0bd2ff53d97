#pragma once

#include "app/command.h"

namespace rdmascope::app::compat {

Command cmtime_command();

}  // namespace rdmascope::app::compat
