#include "base/fake_clock.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "base/clock.h"

namespace rdmascope {
namespace {

thread_local SimulatedClock* simulated = nullptr;

}  // namespace

SimulatedClock::SimulatedClock(Duration tick) : tick_(tick) {
  EXPECT_FALSE(Clock::counts_cycles()) << "a test has called Clock::calibrate()";
  simulated = this;
}

SimulatedClock::~SimulatedClock() { simulated = nullptr; }

uint64_t SimulatedClock::read() {
  advance(tick_);
  if (time_ >= stall_at_) {
    advance(stall_length_);
    stall_at_ = UINT64_MAX;
  }
  return time_;
}

// In this test program it takes the place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto kReal =
      reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, "clock_gettime"));
  if (simulated == nullptr || clock != CLOCK_MONOTONIC_RAW) return kReal(clock, time);
  *time = to_timespec(Duration(simulated->read()));
  return 0;
}

}  // namespace rdmascope
