#pragma once

#include "datapath/loops/pass_counts.h"
#include "result/result.h"

namespace rdmascope::benchmarks::bandwidth {

/// Warns where the window is not quite the time that the messages took.
void warn_about_window(result::Result& result, const datapath::Workload& work,
                       const datapath::Totals& totals);

/// Warns of a figure that the port cannot have carried. Both are in bits a second.
void warn_about_line_rate(result::Result& result, double measured, double line_rate,
                          bool is_one_host);

}  // namespace rdmascope::benchmarks::bandwidth
