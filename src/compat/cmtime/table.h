#pragma once

#include "result/result.h"

namespace rdmascope::compat {

/// One pass that went well, with the heading, rows and columns of its wire's cmtime.
std::string cmtime_table(const result::Result& pass, bool was_bound);

}  // namespace rdmascope::compat
