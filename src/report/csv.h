#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// A row for each step of each result (one for a result without steps), with the result's
/// parameters and metrics beside it. No cell can be read as a formula.
std::string render_csv(Results results);

}  // namespace rdmascope::report
