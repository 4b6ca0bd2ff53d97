#pragma once

#include "base/error.h"
#include "base/json.h"

namespace rdmascope {

/// As it stands in a result's `errors`.
Json fault_to_json(const Fault& fault);
Fault fault_from_json(const Json& entry);

/// As it goes to another process: with its errno and its kind of call, which an older peer omits.
Json fault_to_wire(const Fault& fault);
Fault fault_from_wire(const Json& entry);

}  // namespace rdmascope
