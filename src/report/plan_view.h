#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// The checks and the verdict of the plan that made a document; empty if none did.
std::string render_plan(const result::Document& document, const Style& style);

}  // namespace rdmascope::report
