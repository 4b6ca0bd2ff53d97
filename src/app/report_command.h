#pragma once

#include "app/command.h"

namespace rdmascope::app {

Command report_command();

}  // namespace rdmascope::app
