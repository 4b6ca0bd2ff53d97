#pragma once

#include <set>
#include <span>
#include <vector>

#include "mesh/pattern.h"

namespace rdmascope::mesh {

/// Finds the flows that are bound to fail, since each would cost its round a whole timeout.
/// Only flows between hosts count: those inside one never touch the fabric.
class BrokenEndpoints {
 public:
  /// `host_of` must outlive it.
  explicit BrokenEndpoints(std::span<const uint32_t> host_of)
      : host_of_(host_of), endpoints_(host_of_.size()) {}

  void note(Flow flow, bool failed);
  void end_round();

  /// One of its ends has only ever failed, and with several hosts that work; or nothing has worked
  /// for several rounds.
  bool is_bound_to_fail(Flow flow) const;

 private:
  struct Record {
    bool has_worked = false;
    std::set<uint32_t> failed_with;
  };

  bool is_broken(uint32_t endpoint) const;

  std::span<const uint32_t> host_of_;
  std::vector<Record> endpoints_;
  bool anything_worked_ = false;
  bool round_has_failure_ = false;
  uint32_t failing_rounds_ = 0;
};

}  // namespace rdmascope::mesh
