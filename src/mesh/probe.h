#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/deadline.h"

namespace rdmascope::mesh {

/// The most probes that the root may ask of one port at a time.
constexpr size_t kMostProbesOfAPort = 64;

/// Two endpoints on different hosts send each other datagrams. It passes if each hears the other.
struct Probe {
  uint32_t one = 0;
  uint32_t other = 0;
  /// Also where no route leads there, which finds a cable that is in the wrong switch.
  bool ignores_routes = false;
};

struct ProbeOutcome {
  bool has_passed = false;
  Duration took{};
};

/// Makes them all at once. It returns when all have passed, or after `wait`.
using RunProbes =
    std::function<std::vector<ProbeOutcome>(const std::vector<Probe>&, Duration wait)>;

}  // namespace rdmascope::mesh
