#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command doctor_command();

}  // namespace rdmascope::app
