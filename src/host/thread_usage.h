#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <fstream>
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

/// How long a thread that also sleeps, as in a device's commands, was kept from a CPU: a reading,
/// or the difference of two.
struct CpuWait {
  ThreadUsage usage;
  /// Runnable, but not running. It stays 0 on a kernel without scheduler statistics.
  uint64_t queued_ns = 0;

  /// Of the calling thread. It reads a file, so keep it off the clock.
  static CpuWait now() {
    CpuWait reading;
    uint64_t running_ns = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running_ns >> reading.queued_ns;
    reading.usage = ThreadUsage::now();
    return reading;
  }
  CpuWait operator-(const CpuWait& earlier) const {
    return {usage - earlier.usage, queued_ns - earlier.queued_ns};
  }

  /// If it was kept waiting for a tenth of the time or more. It begins with `thread`.
  std::optional<std::string> warning(std::string_view thread) const {
    // Waking a thread takes a while on an idle CPU too.
    constexpr uint64_t kShortestNs = 1'000'000;
    if (usage.wall_ns < usage.cpu_ns + kShortestNs) return {};
    if (usage.sleeps == 0) return shared_cpu_warning(usage, thread);
    if (queued_ns < kShortestNs || queued_ns < usage.wall_ns / 10) return {};
    return fmt::format(
        "{} waited for a CPU for {:.0f}% of the time, and the figures include that; give it an "
        "idle one with --cpus",
        thread, 100 * static_cast<double>(queued_ns) / static_cast<double>(usage.wall_ns));
  }
};

}  // namespace rdmascope::host
