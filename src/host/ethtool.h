#pragma once

#include <string>

#include "host/counters.h"

namespace rdmascope::host {

/// What `ethtool -S` shows; for a bond or a VLAN, the sums of the interfaces under it. None if the
/// driver has none. It needs no privilege.
Counters read_ethtool_counters(const std::string& interface);

}  // namespace rdmascope::host
