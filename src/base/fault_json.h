#pragma once

#include "base/error.h"
#include "base/json.h"

namespace rdmascope {

/// As it stands in a result's `errors`, and on the control channel.
Json fault_to_json(const Fault& fault);
Fault fault_from_json(const Json& entry);

}  // namespace rdmascope
