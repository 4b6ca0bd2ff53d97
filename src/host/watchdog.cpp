#include "host/watchdog.h"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <future>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

constexpr Duration kLongestBetweenLooks = 400ms;
constexpr Duration kSleepAllowedAfterSignal = 800ms;
// The kernel's own timers end a call's wait for the network within 5 s.
constexpr Duration kSleepAllowedForNetwork = 6s;
const std::filesystem::path kOwnThreads = "/proc/self/task";

// As pthread_getcpuclockid makes it, which takes no thread id.
clockid_t cpu_clock_of(const std::string& thread) {
  return static_cast<clockid_t>(~std::stoul(thread) << 3 | 6);
}

struct DriverCall {
  std::string name;
  /// Some of rdma_cm's wait for the peer: Soft-iWARP's connect, and the end of a half-made id.
  bool may_await_peer = false;
};

// Nothing for the program's own waits, which have deadlines, or for a reader that is slow.
std::optional<DriverCall> driver_call_of(const std::string& thread) {
  const std::vector<std::string> words = split(read_line(kOwnThreads / thread / "syscall"), ' ');
  switch (parse_count(words.front()).value_or(UINT64_MAX)) {
    case SYS_ioctl: return DriverCall{"ioctl"};
    case SYS_close: return DriverCall{"close"};
    case SYS_mmap: return DriverCall{"mmap"};
    case SYS_munmap: return DriverCall{"munmap"};
    case SYS_clock_nanosleep: return DriverCall{"nanosleep"};
    case SYS_write: break;
    default: return {};
  }
  std::error_code unreadable;
  const std::filesystem::path file = std::filesystem::read_symlink(
      fmt::format("/proc/self/fd/{}", std::stoul(words.at(1), nullptr, 16)), unreadable);
  if (file.parent_path() != "/dev/infiniband") return {};
  return DriverCall{"write to " + file.filename().string(), file.filename() == "rdma_cm"};
}

// RoCE awaits ARP for an address handle or a path. A QP cannot go while Soft-iWARP awaits the reply
// to its request, or while a packet of Soft-RoCE awaits ARP.
bool awaits_network(const std::string& place) {
  return place == "rdma_addr_find_l2_eth_by_grh" || place == "siw_destroy_qp" ||
         place == "__rxe_cleanup";
}

Fault stuck_fault(const std::string& place, DriverCall call, Duration slept) {
  call.may_await_peer |= awaits_network(place);
  return {.message = "a call to the device did not finish",
          .call = std::move(call.name),
          .status = place.size() > 1 ? "asleep in " + place : "asleep",
          .error_number = ETIMEDOUT,
          .cause = fmt::format(
              "it has not moved for {}: {}", format_time(nanoseconds(slept)),
              call.may_await_peer
                  ? "it waits for a peer whose packets do not arrive, or else the driver is stuck"
                  : "the driver or the firmware is stuck"),
          .remedy = call.may_await_peer
                        ? "see ip link on both hosts, and for Soft-iWARP sudo nft list "
                          "ruleset; if those are sound, read dmesg on that host"
                        : "read dmesg on that host; for a slow device raise --timeout",
          .step = kDeviceStep,
          .is_fatal = true};
}

/// How long each thread has gone without running. It counts looks, not time, so that a process
/// which was stopped does not wake to find every thread overdue.
class Sleepers {
 public:
  explicit Sleepers(Duration period) : period_(period) {}

  std::optional<Fault> look(Duration allowed, Duration allowed_for_network) {
    // A thread may be queueing behind another's long call, such as a huge registration.
    const Duration all = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    const bool is_busy = all - std::exchange(all_, all) > period_ / 2;
    std::map<std::string, Sleeper> before = std::exchange(threads_, {});
    for (const std::string& thread : list_directory(kOwnThreads)) {
      Sleeper& now = threads_[thread] = {.ran = cpu_time(cpu_clock_of(thread))};
      if (now.ran == before[thread].ran) now.slept = before[thread].slept + period_;
      if (now.slept < allowed || is_busy) continue;
      const std::string place = read_line(kOwnThreads / thread / "wchan");
      if (now.slept < allowed_for_network && awaits_network(place)) continue;
      if (auto call = driver_call_of(thread)) return stuck_fault(place, *call, now.slept);
    }
    return {};
  }

 private:
  struct Sleeper {
    Duration ran{};
    Duration slept{};
  };

  Duration period_;
  Duration all_{};
  std::map<std::string, Sleeper> threads_;
};

void watch_threads(Duration timeout, const Interrupt& interrupt,
                   const std::function<int(const Fault&)>& on_stuck, int stop_event,
                   std::promise<void> has_looked) {
  const Duration period = std::min(timeout / 4, kLongestBetweenLooks);
  const timespec pause = to_timespec(period);
  Sleepers sleepers(period);
  sleepers.look(timeout, kSleepAllowedForNetwork);
  has_looked.set_value();
  pollfd stopped{stop_event, POLLIN, 0};
  for (int ready = 0; (ready = ppoll(&stopped, 1, &pause, nullptr)) <= 0;) {
    if (ready < 0) continue;
    auto fault = interrupt.is_raised() ? sleepers.look(kSleepAllowedAfterSignal, 0s)
                                       : sleepers.look(timeout, kSleepAllowedForNetwork);
    if (!fault) continue;
    if (interrupt.is_raised()) fault->kind = FaultKind::interrupted;
    int exit_code = 1;
    try {
      exit_code = on_stuck(*fault);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "error: %s\n", error.what());
    }
    std::fflush(stdout);
    _exit(exit_code);
  }
}

}  // namespace

Watchdog::Watchdog(Duration timeout, const Interrupt& interrupt,
                   std::function<int(const Fault&)> on_stuck) {
  // The first look faults in its code and its heap, which must not fall in a measurement.
  std::promise<void> has_looked;
  const std::future<void> first_look = has_looked.get_future();
  // Under a second, a loaded host could pass for a stuck driver.
  thread_ = std::jthread(watch_threads, std::max<Duration>(timeout, 1s), std::cref(interrupt),
                         std::move(on_stuck), stopped_.get(), std::move(has_looked));
  first_look.wait();
}

}  // namespace rdmascope::host
