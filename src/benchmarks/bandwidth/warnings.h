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

/// Warns if one direction's rate is near the `ceiling` of that end's PCIe `link`, and that is below
/// what the port carries.
void warn_about_pcie(result::Result& result, double measured, double ceiling, Side side,
                     const std::string& link);

}  // namespace rdmascope::benchmarks::bandwidth
