#pragma once

#include <vector>

#include "base/stop.h"

namespace rdmascope::compat {

/// Whether poll() gives one of `events` for the socket at this moment.
bool shows(const Descriptor& socket, short events);

/// The connections that come to a listener of an old tool's wire. One that hangs up, stays silent
/// or starts with a byte that the wire does not, as a port scanner would, holds no peer up.
class Callers {
 public:
  Callers(const Descriptor& listener, size_t wanted, bool (*may_start_with)(char))
      : listener_(listener), wanted_(wanted), may_start_with_(may_start_with) {}

  /// Waits a few milliseconds, and adds those that have spoken until there are enough.
  void take_speakers(std::vector<Descriptor>& spoken, const Stop& stop);

 private:
  const Descriptor& listener_;
  size_t wanted_;
  bool (*may_start_with_)(char);
  std::vector<Descriptor> silent_;
};

}  // namespace rdmascope::compat
