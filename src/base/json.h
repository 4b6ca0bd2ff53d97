#pragma once

#include <nlohmann/json.hpp>

namespace rdmascope {

/// Keeps keys in the order written, so files read well. Equality depends on that order.
using Json = nlohmann::ordered_json;

}  // namespace rdmascope
