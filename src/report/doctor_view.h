#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// A line for each check. A failure's cause and remedy are among the result's errors.
std::string render_doctor(Results results, const Style& style);

}  // namespace rdmascope::report
