#include "host/thread_usage.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/units.h"

namespace rdmascope::host {

ThreadUsage ThreadUsage::now() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {.wall_ns = Clock::now(),
          .cpu_ns = nanoseconds(cpu_time()),
          .preemptions = static_cast<uint64_t>(usage.ru_nivcsw),
          .sleeps = static_cast<uint64_t>(usage.ru_nvcsw)};
}

ThreadUsage ThreadUsage::operator-(const ThreadUsage& earlier) const {
  return {wall_ns - earlier.wall_ns, cpu_ns - earlier.cpu_ns, preemptions - earlier.preemptions,
          sleeps - earlier.sleeps};
}

ThreadUsage& ThreadUsage::operator+=(const ThreadUsage& more) {
  wall_ns += more.wall_ns;
  cpu_ns += more.cpu_ns;
  preemptions += more.preemptions;
  sleeps += more.sleeps;
  return *this;
}

std::optional<std::string> shared_cpu_warning(const ThreadUsage& usage, std::string_view thread) {
  if (usage.cpu_share() > 0.9) return {};
  const std::string fact =
      fmt::format("{} had a CPU for only {:.0f}% of the time, and the figures include its waits",
                  thread, 100 * usage.cpu_share());
  if (usage.preemptions == 0) {
    return fact + "; it was stopped, or this virtual machine's host took the CPU";
  }
  return fmt::format(
      "{}; it lost the CPU to other work or to a CPU quota {}, so give it an idle one with --cpus",
      fact, format_count(usage.preemptions, "time"));
}

}  // namespace rdmascope::host
