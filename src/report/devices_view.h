#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// `listing` is what `devices --json` writes.
std::string render_devices(const Json& listing, const Style& style);

}  // namespace rdmascope::report
