#pragma once

#include "app/command.h"

namespace rdmascope::app::compat {

/// rdma_resource_lat's flags and table, over the `resource` benchmark.
Command resource_lat_command();

}  // namespace rdmascope::app::compat
