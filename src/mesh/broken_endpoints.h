#pragma once

#include <set>
#include <span>
#include <utility>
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

  void note(Flow flow, bool failed) {
    if (host_of_[flow.from] == host_of_[flow.to]) return;
    (failed ? round_has_failure_ : anything_worked_) = true;
    for (const auto& [own, other] :
         {std::pair(flow.from, flow.to), std::pair(flow.to, flow.from)}) {
      Record& record = endpoints_[own];
      if (!failed) record = {.has_worked = true};
      if (!record.has_worked) record.failed_with.insert(other);
    }
  }

  void end_round() {
    if (std::exchange(round_has_failure_, false)) ++failing_rounds_;
  }

  /// One of its ends has only ever failed, and with several hosts that work; or nothing has worked
  /// for several rounds.
  bool is_bound_to_fail(Flow flow) const {
    if (host_of_[flow.from] == host_of_[flow.to]) return false;
    if (!anything_worked_) return failing_rounds_ >= kFailuresThatConvince;
    return is_broken(flow.from) || is_broken(flow.to);
  }

 private:
  // Fewer could be broken links, and are too little evidence to name the endpoint.
  static constexpr size_t kFailuresThatConvince = 3;

  struct Record {
    bool has_worked = false;
    std::set<uint32_t> failed_with;
  };

  bool is_broken(uint32_t endpoint) const {
    std::set<uint32_t> sound_hosts;
    for (const uint32_t partner : endpoints_[endpoint].failed_with) {
      if (endpoints_[partner].has_worked) sound_hosts.insert(host_of_[partner]);
    }
    return sound_hosts.size() >= kFailuresThatConvince;
  }

  std::span<const uint32_t> host_of_;
  std::vector<Record> endpoints_;
  bool anything_worked_ = false;
  bool round_has_failure_ = false;
  uint32_t failing_rounds_ = 0;
};

}  // namespace rdmascope::mesh
