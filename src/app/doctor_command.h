#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command doctor_command();

}  // namespace rdmascope::app
