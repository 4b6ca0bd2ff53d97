#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// For each result: its totals, the merged steps, the matrix by pair and the culprits.
std::string render_mesh(Results results, const Style& style);

}  // namespace rdmascope::report
