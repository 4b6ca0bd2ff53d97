#pragma once

#include "host/counters.h"
#include "result/result.h"

// Warnings, with advice, for figures that may mislead.
namespace rdmascope::diagnosis {

/// A software device, or a CPU whose frequency changes.
void warn_about_host(const host::Facts& host, result::Result& result);
/// Adds the counters that moved on one side, and warns of the trouble that they show.
void report_counters(const host::Counters& moved, std::string_view side, result::Result& result);

}  // namespace rdmascope::diagnosis
