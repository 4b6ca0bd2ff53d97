#pragma once

#include <functional>

#include "cm/dialer.h"

// Which connection moves when. Each policy works on all of a dialer's slots.
namespace rdmascope::cm {

struct Observer {
  /// Before each phase, counted from 0; the last one sends the requests. Every shard makes the
  /// same calls whatever fails, so it can be a barrier.
  std::function<void(size_t phase)> before_phase;
  /// Now and then, with the number of connections that have moved since its last call.
  std::function<void(uint64_t moved)> progress;
};

/// Every connection through one step, then all through the next.
void dial_phased(Dialer& dialer, const Observer& observer = {});
/// Each connection straight through, `window` of them at a time.
void dial_windowed(Dialer& dialer, size_t window, const Observer& observer = {});

/// Disconnects what is established, `window` at a time (0: all at once), and awaits the events.
void disconnect_all(Dialer& dialer, size_t window = 0, const Observer& observer = {});
/// Destroys all QPs, then all ids.
void release_all(Dialer& dialer);

/// Throws the first of a shard's faults, for callers that need every connection.
void throw_first_fault(const StepRecorder& recorder);

/// Advances a connection until it must wait.
void run_on(Dialer& dialer, size_t slot);
/// Why connections were not started once a dialer has given up.
Fault given_up_fault();

}  // namespace rdmascope::cm
