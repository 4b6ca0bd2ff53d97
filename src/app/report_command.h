#pragma once

#include "options/command.h"

namespace rdmascope::app {

Command report_command();

}  // namespace rdmascope::app
