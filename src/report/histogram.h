#pragma once

#include "report/text.h"

namespace rdmascope::report {

/// The distribution of each point's main steps, its repetitions merged, as rows of bars.
std::string render_histograms(Results results, const Style& style);

/// `share` of `width` columns, in eighths of a column. Any share above 0 shows.
std::string text_bar(double share, size_t width);

}  // namespace rdmascope::report
