#include "host/thread_usage.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <fstream>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/text.h"
#include "host/limits.h"
#include "host/process.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

namespace fs = std::filesystem;

uint64_t count_throttlings() {
  static const auto kQuotas = cpu_quotas();
  uint64_t total = 0;
  for (const auto& [group, cpus] : kQuotas) {
    std::ifstream statistics(group / "cpu.stat");
    std::string name;
    for (uint64_t amount = 0; statistics >> name >> amount;)
      total += name == "nr_throttled" ? amount : 0;
  }
  return total;
}

/// A line of /proc/PID/stat.
struct Task {
  explicit Task(const fs::path& folder) {
    const std::string line = read_line(folder / "stat");
    const size_t start = line.find('(');
    const size_t end = line.rfind(')');
    if (start == line.npos || end == line.npos) return;
    name = line.substr(start + 1, end - start - 1);
    fields = split(trim(line.substr(end + 1)), ' ');
  }
  /// By its number in proc(5).
  uint64_t field(size_t number) const {
    return number - 3 < fields.size() ? parse_plain<uint64_t>(fields[number - 3]).value_or(0) : 0;
  }
  bool is_of_the_kernel() const { return (field(9) & 0x200000) != 0; }
  bool runs_on(int cpu) const {
    return !fields.empty() && fields[0] == "R" && field(39) == static_cast<uint64_t>(cpu);
  }
  Duration cpu_time() const { return 1000ms * (field(14) + field(15)) / sysconf(_SC_CLK_TCK); }

  std::string name;
  std::vector<std::string> fields;
};

/// Another program that wants that CPU now, and has run for long enough to explain the wait.
std::optional<std::string> rival_on(int cpu, Duration wait) {
  // A crowd of this program's own processes explains any wait, and each would read all the others.
  size_t own_left = 64;
  const std::string own_name = Task("/proc/self").name;
  for (const std::string& process : list_directory("/proc")) {
    if (!parse_plain<uint32_t>(process)) continue;
    const fs::path folder = fs::path("/proc") / process;
    const Task whole(folder);
    if (whole.name == own_name && --own_left == 0) break;
    if (whole.name == own_name || whole.is_of_the_kernel() || whole.cpu_time() < wait / 2) continue;
    for (const std::string& thread : list_directory(folder / "task")) {
      if (Task(folder / "task" / thread).runs_on(cpu))
        return fmt::format("{} (process {})", printable(whole.name), process);
    }
  }
  return {};
}

}  // namespace

ThreadUsage ThreadUsage::now() {
  ThreadUsage reading{
      .throttlings = count_throttlings(), .stops = count_stops(), .cpu = sched_getcpu()};
  std::ifstream("/proc/thread-self/schedstat") >> reading.cpu_ns >> reading.queued_ns;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  reading.sleeps = static_cast<uint64_t>(usage.ru_nvcsw);
  reading.wall_ns = Clock::now();
  reading.cpu_ns = nanoseconds(cpu_time());
  return reading;
}

ThreadUsage ThreadUsage::operator-(const ThreadUsage& earlier) const {
  return {wall_ns - earlier.wall_ns,
          cpu_ns - earlier.cpu_ns,
          queued_ns - earlier.queued_ns,
          sleeps - earlier.sleeps,
          throttlings - earlier.throttlings,
          stops - earlier.stops,
          cpu};
}

ThreadUsage& ThreadUsage::operator+=(const ThreadUsage& more) {
  return *this = {wall_ns + more.wall_ns,
                  cpu_ns + more.cpu_ns,
                  queued_ns + more.queued_ns,
                  sleeps + more.sleeps,
                  throttlings + more.throttlings,
                  stops + more.stops,
                  more.cpu,
                  polls};
}

std::optional<std::string> starvation_of(const ThreadUsage& usage, bool has_own_rivals) {
  // A sleep may be the device's doing, which is what is measured.
  const bool was_stopped = usage.polls && usage.stops > 0;
  const uint64_t lost_ns = was_stopped || usage.sleeps == 0
                               ? usage.wall_ns - std::min(usage.wall_ns, usage.cpu_ns)
                               : usage.queued_ns;
  const uint64_t least_ns = std::max(usage.wall_ns / 10, nanoseconds(has_own_rivals ? 10ms : 2ms));
  if (lost_ns < least_ns) return {};
  const auto finding = [&](std::string_view cause) {
    return fmt::format(
        "was kept from a CPU for {:.0f}% of the time, and the figures include that; {}",
        100 * static_cast<double>(lost_ns) / static_cast<double>(usage.wall_ns), cause);
  };
  if (was_stopped) return finding("it was stopped");
  if (usage.throttlings > 0)
    return finding(
        "its control group's CPU quota ran out, so raise cpu.max, or the container's CPU limit");
  if (const auto rival = rival_on(usage.cpu, Duration(lost_ns)))
    return finding(*rival + " shares that CPU, so give it an idle one with --cpus");

  // Waking a thread takes a while on an idle CPU too.
  if ((!usage.polls && usage.sleeps > 0) || has_own_rivals) return {};
  return finding(
      "other work took that CPU, or this virtual machine's host did; give it an idle one with "
      "--cpus");
}

}  // namespace rdmascope::host
