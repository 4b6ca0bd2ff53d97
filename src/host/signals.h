#pragma once

#include "base/stop.h"

namespace rdmascope::host {

/// Makes SIGINT and SIGTERM stop every run in good order. Another one, a second or more later,
/// ends the process at once. A closed pipe becomes an error, not a signal.
/// Call it again in a forked child.
const Interrupt& catch_interruptions();

/// For a child that its parent stops, though a terminal signals both.
const Interrupt& ignore_interruptions();

}  // namespace rdmascope::host
