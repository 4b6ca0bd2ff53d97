#pragma once

#include <cstdint>

namespace rdmascope::adapter {

struct Pass {
  bool has_worked = false;
  /// When the next message comes off a slow cable.
  uint64_t next_arrival = UINT64_MAX;
};

/// Gives every adapter of the cluster one turn.
Pass run_adapters();

}  // namespace rdmascope::adapter
