#pragma once

namespace rdmascope::host {

/// Makes SIGINT and SIGTERM stop every run in good order. Another one, a second or more later,
/// ends the process at once. A closed pipe becomes an error, not a signal.
void catch_interruptions();

/// For a child that its parent stops, though a terminal signals both.
void ignore_interruptions();

}  // namespace rdmascope::host
