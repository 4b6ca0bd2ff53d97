#pragma once

#include "host/counters.h"
#include "result/result.h"

// Warnings, with advice, for figures that may mislead.
namespace rdmascope::diagnosis {

/// A software device, or a CPU whose frequency changes. Both are facts as a result lists them.
void warn_about_host(const Json& host, const Json& device, result::Result& result);
/// Adds the counters that moved on one side, and warns of the trouble that they show.
void report_counters(const host::Counters& moved, std::string_view side, result::Result& result);

}  // namespace rdmascope::diagnosis
