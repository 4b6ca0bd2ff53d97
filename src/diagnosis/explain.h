#pragma once

#include "base/error.h"

namespace rdmascope::diagnosis {

/// Fills in what a fault lacks of cause, remedy and host, from its call and errno and from this
/// host's limits. None of the three is empty afterwards, but the cause of a usage error.
Fault explain(Fault fault);

}  // namespace rdmascope::diagnosis
