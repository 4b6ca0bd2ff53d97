#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rdmascope::host {

/// What one thread has had of a CPU: a reading, or the difference of two.
struct ThreadUsage {
  uint64_t wall_ns = 0;
  uint64_t cpu_ns = 0;
  /// How often the scheduler took its CPU, and how often it slept or was stopped.
  uint64_t preemptions = 0;
  uint64_t sleeps = 0;

  /// Of the calling thread. It makes system calls, so keep it out of a measured loop.
  static ThreadUsage now();
  ThreadUsage operator-(const ThreadUsage& earlier) const;
  ThreadUsage& operator+=(const ThreadUsage& more);

  double cpu_share() const {
    return wall_ns == 0 ? 1 : static_cast<double>(cpu_ns) / static_cast<double>(wall_ns);
  }
};

/// For a thread that never chooses to sleep: a warning if it was without a CPU for a tenth of the
/// time or more. `thread` is as in "a polling thread of the client".
std::optional<std::string> shared_cpu_warning(const ThreadUsage& usage, std::string_view thread);

}  // namespace rdmascope::host
