#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// The step table of one result; for a sweep or repetitions, a line for each, then the step table
/// of the last.
std::string render_connect(Results results, const Style& style);

}  // namespace rdmascope::report
