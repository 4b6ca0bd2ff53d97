#pragma once

#include "report/text.h"
#include "result/comparison.h"

namespace rdmascope::report {

/// For each point its headline figures and those that changed, or with `shows_all` every one;
/// then what differs between the hosts, and the verdict.
std::string render_comparison(const result::Comparison& comparison, bool shows_all,
                              const Style& style);
/// The last lines of that: the counts, and what is worse or failed.
std::string render_comparison_verdict(const result::Comparison& comparison, const Style& style);

}  // namespace rdmascope::report
