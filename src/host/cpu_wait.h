#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "host/thread_usage.h"

namespace rdmascope::host {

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
