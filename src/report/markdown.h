#pragma once

#include "report/blocks.h"

namespace rdmascope::report {

/// Each run's verdict, tables, warnings and errors. No text from a result can become markup.
std::string render_markdown(std::span<const NamedRun> runs);

}  // namespace rdmascope::report
