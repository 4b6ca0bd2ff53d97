#pragma once

#include "doctor/check.h"
#include "verbs/fabric_options.h"

namespace rdmascope::doctor {

/// Modules, device nodes, ports, the namespace and GIDs. What is wrong with one port among several
/// is only a warning, unless `options` name it.
Checks check_devices(const verbs::PortOptions& options);
/// Locked memory, open files, huge pages and the CPU governor.
Checks check_limits();

}  // namespace rdmascope::doctor
