#pragma once

#include "options/settings.h"
#include "result/document.h"

// What `doctor --job nccl` makes of this process's NCCL_* variables.

namespace rdmascope::app {

/// Adds the ports, the GIDs and the class that they choose. Throws a usage error if an option says
/// otherwise.
options::Settings with_nccls_choices(options::Settings settings);

/// Adds the check that says which settings work. `examine_again` is called if NCCL's own choice has
/// failed, and examines the cluster with this program's; without it, none is looked for.
void advise_on_nccl(result::Document& document,
                    const std::function<result::Document()>& examine_again);

}  // namespace rdmascope::app
