#pragma once

#include "run/metrics.h"

namespace rdmascope::doctor {

inline constexpr Metric kLargestMessageBytes{"largest_message_bytes", Unit::bytes};

extern const result::Declaration kDeclared;

}  // namespace rdmascope::doctor
