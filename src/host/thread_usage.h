#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmascope::host {

/// What one thread has had of a CPU: a reading, or the difference of two.
struct ThreadUsage {
  uint64_t wall_ns = 0;
  uint64_t cpu_ns = 0;
  /// Runnable, but not running. It stays 0 on a kernel without scheduler statistics.
  uint64_t queued_ns = 0;
  /// How often it slept or was stopped, and how often a CPU quota held its control group back.
  uint64_t sleeps = 0;
  uint64_t throttlings = 0;
  /// How often the process was continued after a stop.
  uint64_t stops = 0;
  /// The one that it ran on last.
  int cpu = -1;
  /// It never chooses to sleep. Only its owner can tell.
  bool polls = false;

  /// Of the calling thread. It reads a file, so keep it off the clock.
  static ThreadUsage now();
  ThreadUsage operator-(const ThreadUsage& earlier) const;
  ThreadUsage& operator+=(const ThreadUsage& more);
};

/// If the thread was kept from a CPU for a tenth of the time or more: what follows its name, with
/// the cause and the remedy. With `has_own_rivals`, such as the other end on the same host, a wait
/// counts only if something else is seen to have caused it. Ask as soon as the thread is done.
std::optional<std::string> starvation_of(const ThreadUsage& usage, bool has_own_rivals);

}  // namespace rdmascope::host
