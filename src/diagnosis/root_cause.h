#pragma once

#include <string>

#include "result/result.h"

// A device that goes, or a link that fails, makes many calls fail on both ends, and none of them
// says why.
namespace rdmascope::diagnosis {

Fault removal_fault(const std::string& device);
/// `interface` is empty on InfiniBand.
Fault outage_fault(const std::string& port, const std::string& interface, bool is_still_down);

/// Whether a link that is down could have caused it.
bool may_follow_outage(const Fault& fault);

/// Drops what follows from a device's removal. What follows from an outage gets that as its cause.
void attribute_effects(result::Result& result);

}  // namespace rdmascope::diagnosis
