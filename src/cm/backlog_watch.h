#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace rdmascope::cm {

/// Tells a backlog that grows from a stall that passed. It keeps the least latency in each stretch
/// of a schedule: a stall raises those at once, and overload raises each above the last.
class BacklogWatch {
 public:
  BacklogWatch() { least_.fill(kNone); }

  /// `due_ns` counts from the schedule's start.
  void note(uint64_t due_ns, uint64_t latency_ns) {
    while (due_ns / width_ns_ >= least_.size()) widen();
    uint64_t& least = least_[due_ns / width_ns_];
    least = std::min(least, latency_ns);
  }

  /// How far the latency has risen, if it was still rising at the end; otherwise 0. `gap_ns` is the
  /// mean time between two arrivals.
  uint64_t growth_ns(double gap_ns) const {
    constexpr size_t kFewestRises = 4;
    const uint64_t least_rise = width_ns_ / 200;
    uint64_t first = kNone;
    uint64_t last = kNone;
    size_t rises = 0;
    for (const uint64_t least : least_) {
      if (least == kNone) continue;
      rises = last != kNone && least > last + least_rise ? rises + 1 : 0;
      if (rises == 0) first = least;
      last = least;
    }
    const uint64_t growth = last - first;
    const bool is_a_queue = growth > first && static_cast<double>(growth) > 2 * gap_ns;
    return rises >= kFewestRises && is_a_queue ? growth : 0;
  }

 private:
  static constexpr uint64_t kNone = UINT64_MAX;

  void widen() {
    width_ns_ *= 2;
    for (size_t index = 0; index < least_.size(); ++index) {
      least_[index] =
          2 * index < least_.size() ? std::min(least_[2 * index], least_[2 * index + 1]) : kNone;
    }
  }

  uint64_t width_ns_ = 1;
  std::array<uint64_t, 16> least_{};
};

}  // namespace rdmascope::cm
