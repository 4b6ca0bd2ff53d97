#pragma once

#include "datapath/run_end.h"

namespace rdmascope {

/// What two ends have agreed on about their ports, as one of them sees it.
struct ChosenPorts {
  /// Why there is no pair. A run that needs a port fails with it.
  std::optional<Fault> fault;
};

}  // namespace rdmascope
