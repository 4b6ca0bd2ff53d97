#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/stop.h"

namespace rdmascope::mesh {

struct PmixJob {
  std::string first_host;  // where rank 0 runs
  std::optional<uint32_t> ranks;
};

/// Asks the launcher's PMIx server. What it does not answer in time, or everything where libpmix
/// is not installed, stays empty.
PmixJob ask_pmix(Deadline deadline, const Stop& stop);

}  // namespace rdmascope::mesh
