#include "base/clock.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

#include "base/deadline.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace rdmascope {
namespace {

bool counter_is_invariant() {
#if defined(__x86_64__)
  std::string kernel_source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >>
      kernel_source;
  if (kernel_source == "tsc") return true;
  // The kernel falls back to these when it finds the counter out of step between CPUs.
  if (kernel_source == "hpet" || kernel_source == "acpi_pm") return false;
  unsigned unused = 0;
  unsigned power_features = 0;
  return __get_cpuid(0x80000007, &unused, &unused, &unused, &power_features) != 0 &&
         (power_features & (1U << 8)) != 0;
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

double measure_reading_cost() {
  constexpr int kReadings = 200;
  uint64_t quickest = std::numeric_limits<uint64_t>::max();
  for (int round = 0; round < 5; ++round) {
    const uint64_t start = Clock::now();
    uint64_t end = start;
    for (int reading = 0; reading < kReadings; ++reading) end = Clock::now();
    quickest = std::min(quickest, end - start);
  }
  return static_cast<double>(quickest) / kReadings;
}

}  // namespace

struct Clock::Pair {
  uint64_t ticks = 0;
  uint64_t nanoseconds = 0;

  double nanoseconds_per_tick_since(const Pair& earlier) const {
    return static_cast<double>(nanoseconds - earlier.nanoseconds) /
           static_cast<double>(ticks - earlier.ticks);
  }
};

// The tightest of several tries, so that a preemption between the readings does no harm.
Clock::Pair Clock::read_both() {
  Pair best;
  uint64_t tightest = std::numeric_limits<uint64_t>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const uint64_t before = read_counter();
    const uint64_t system = read_system();
    const uint64_t gap = read_counter() - before;
    if (gap < tightest) {
      tightest = gap;
      best = {before + gap / 2, system};
    }
  }
  return best;
}

void Clock::try_counter() {
  const Pair first = read_both();
  std::this_thread::sleep_for(5ms);
  const Pair middle = read_both();
  std::this_thread::sleep_for(5ms);
  const Pair last = read_both();
  const double drift =
      middle.nanoseconds_per_tick_since(first) / last.nanoseconds_per_tick_since(middle) - 1;
  if (!std::isfinite(drift) || std::abs(drift) > 0.0005) return;
  scale_ = static_cast<uint64_t>(std::ldexp(last.nanoseconds_per_tick_since(first), kScaleBits));
  uses_counter_ = true;
}

void Clock::calibrate() {
  if (reading_cost_ > 0) return;
  if (counter_is_invariant()) try_counter();
  reading_cost_ = measure_reading_cost();
}

Clock::SystemPair Clock::beside_system() {
  const Pair both = read_both();
  return {uses_counter_ ? to_nanoseconds(both.ticks) : both.nanoseconds, both.nanoseconds};
}

std::string_view Clock::source() { return uses_counter_ ? "cycle counter" : "CLOCK_MONOTONIC_RAW"; }

double Clock::ticks_per_second() {
  return std::ldexp(1e9, kScaleBits) / static_cast<double>(scale_);
}

std::string Clock::date_of(uint64_t time) {
  const auto then = std::chrono::system_clock::now() - std::chrono::nanoseconds(now() - time);
  const auto milliseconds =
      std::chrono::floor<std::chrono::milliseconds>(then.time_since_epoch()).count();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(milliseconds / 1000),
                     milliseconds % 1000);
}

}  // namespace rdmascope
