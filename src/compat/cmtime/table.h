#pragma once

#include "compat/cmtime/run.h"

namespace rdmascope::compat::cmtime {

/// One pass that went well, with the heading, rows and columns of its wire's cmtime.
std::string table_of(const result::Result& pass, const Settings& settings, cm::QpMode qp);

}  // namespace rdmascope::compat::cmtime
