#pragma once

#include <string>

#include "base/json.h"

namespace rdmascope::host {

std::string name();
/// The same for all processes under one running kernel, which share its CPUs.
std::string boot_id();
/// This host's entry in a result: name, kernel, CPU, clock and limits.
Json facts();
/// The same, headed by the part that this host played.
Json facts_as(std::string_view role);

/// Equal for processes that share a kernel and a network namespace, and so their ports.
std::string network_id();

}  // namespace rdmascope::host
