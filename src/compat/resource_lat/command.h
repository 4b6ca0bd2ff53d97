#pragma once

#include "options/command.h"

namespace rdmascope::compat {

/// rdma_resource_lat's flags and table, over the `resource` benchmark.
Command resource_lat_command();

}  // namespace rdmascope::compat
