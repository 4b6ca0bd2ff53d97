#pragma once

#include <vector>

#include "compat/perftest/wire.h"

namespace rdmascope::compat::perftest {

/// Throws, naming each, for differences between the two ends' options that would spoil the run.
/// It gives a warning for the others, since scripts often start a passive server with few options.
std::vector<std::string> compare_terms(const Terms& own, const Terms& peers, bool needs_server);

}  // namespace rdmascope::compat::perftest
