#pragma once

#include "verbs/endpoint.h"

namespace rdmascope {

/// Its facts, with its PCIe link and the settings in which a cluster's ports drift apart. One that
/// cannot be read is left out.
host::PortFacts describe_with_settings(const verbs::Endpoint& endpoint);

}  // namespace rdmascope
