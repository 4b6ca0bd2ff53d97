#pragma once

#include "report/text.h"

namespace rdmascope::report {

std::string render_latency(Results results, const Style& style);
std::string render_bandwidth(Results results, const Style& style);
/// A line of verdict for each result.
std::string render_check(Results results, const Style& style);

}  // namespace rdmascope::report
