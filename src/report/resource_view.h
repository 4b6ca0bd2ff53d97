#pragma once

#include "report/text.h"

namespace rdmascope::report {

std::string render_resource(Results results, const Style& style);

}  // namespace rdmascope::report
