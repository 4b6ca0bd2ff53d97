#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/counters.h"

// What the drivers' counters say of a run.
namespace rdmascope::diagnosis {

/// One for each kind of trouble that `moved` shows, with its counters and its advice.
std::vector<std::string> counter_warnings(const host::Counters& moved, std::string_view side);
/// Those that have such a meaning.
host::Counters troubles_among(const host::Counters& moved);
bool shows_link_down(const host::Counters& moved);

}  // namespace rdmascope::diagnosis
