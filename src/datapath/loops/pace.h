#pragma once

#include <cstdint>

namespace rdmascope::datapath {

/// When each of a thread's messages is due. The first is due one gap after the start, so that a
/// run of any length keeps to the rate.
class Pace {
 public:
  Pace() = default;
  /// A rate of 0 paces nothing.
  Pace(double per_second, uint64_t start)
      : gap_(per_second > 0 ? 1e9 / per_second : 0), start_(start) {}

  explicit operator bool() const { return gap_ > 0; }
  /// The time at which this many more are due.
  uint64_t due(uint64_t more = 1) const {
    return start_ + static_cast<uint64_t>(static_cast<double>(taken_ + more) * gap_);
  }
  void take(uint64_t messages = 1) { taken_ += messages; }

 private:
  double gap_ = 0;
  uint64_t start_ = 0;
  uint64_t taken_ = 0;
};

}  // namespace rdmascope::datapath
