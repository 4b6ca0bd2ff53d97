#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

namespace rdmascope {

__extension__ using Uint128 = unsigned __int128;

/// The clock of every measurement: the cycle counter where it is invariant and agrees with
/// CLOCK_MONOTONIC_RAW, and that clock otherwise.
class Clock {
 public:
  /// Chooses the source. Call it before any reading that will be kept, and before threads start;
  /// later calls do nothing.
  static void calibrate();

  /// Nanoseconds since some moment in the past.
  static uint64_t now() { return to_nanoseconds(ticks()); }

  static uint64_t ticks() { return uses_counter_ ? read_counter() : read_system(); }
  static uint64_t to_nanoseconds(uint64_t ticks) {
    return static_cast<uint64_t>((Uint128{ticks} * scale_) >> kScaleBits);
  }

  /// What the wall clock read at that reading of now(): "2026-01-31T23:59:59.250Z".
  static std::string date_of(uint64_t time);

  /// Readings of now() and of CLOCK_MONOTONIC_RAW that were taken together.
  struct SystemPair {
    uint64_t own;
    uint64_t system;
  };
  static SystemPair beside_system();

  static bool counts_cycles() { return uses_counter_; }
  static std::string_view source();
  static double ticks_per_second();
  /// What one call of now() takes, in nanoseconds.
  static double reading_cost() { return reading_cost_; }

 private:
  static constexpr int kScaleBits = 32;

  // The barriers keep the reading from passing the work that it times.
  static uint64_t read_counter() {
#if defined(__x86_64__)
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return uint64_t{high} << 32 | low;
#elif defined(__aarch64__)
    uint64_t count = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
    return count;
#else
    return read_system();
#endif
  }

  static uint64_t read_system() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
  }

  struct Pair;
  static Pair read_both();
  static void try_counter();

  static inline bool uses_counter_ = false;
  static inline uint64_t scale_ = uint64_t{1} << kScaleBits;
  static inline double reading_cost_ = 0;
};

}  // namespace rdmascope
