#pragma once

#include "base/json.h"

namespace rdmascope::mesh {

/// Which way the data of a flow moves. With `both_ways`, a bad flow does not tell which is at
/// fault.
enum class Direction { both_ways, to_server, to_client };

/// From the parameters of a mesh's result, which may come from a file.
Direction direction_of(const Json& parameters);

}  // namespace rdmascope::mesh
