#pragma once

#include "run/metrics.h"

namespace rdmascope::doctor {

inline constexpr Metric kLargestMessageBytes{"largest_message_bytes", Unit::bytes};

inline const result::Declaration kDeclared{.metrics = {&kLargestMessageBytes}};

}  // namespace rdmascope::doctor
