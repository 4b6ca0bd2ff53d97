#pragma once

#include "app/output.h"
#include "host/watchdog.h"

namespace rdmascope::app {

/// Watches over `point`, a result with its benchmark and parameters. If a call never returns, it
/// publishes the document, with that point as failed, and ends the process.
host::Watchdog publish_if_stuck(Duration timeout, result::Result point, result::Document& document,
                                const OutputOptions& output);

}  // namespace rdmascope::app
