#pragma once

#include "report/blocks.h"

namespace rdmascope::report::html {

/// One page that needs no script and no other file: for each benchmark, charts with the runs
/// overlaid, and each run's tables.
std::string render_page(std::span<const NamedRun> runs);

}  // namespace rdmascope::report::html
