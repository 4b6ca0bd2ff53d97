#pragma once

#include <algorithm>
#include <span>

#include "base/deadline.h"
#include "result/result.h"

namespace rdmascope {

/// Ends --repeat once whole repetitions have failed, with nothing measured, for all of --timeout.
class RepeatRule {
 public:
  explicit RepeatRule(Duration timeout) : timeout_(timeout), deadline_(Deadline::after(timeout)) {}

  bool goes_on_after(std::span<const result::Result> repetition) {
    const bool is_fruitless = std::ranges::all_of(repetition, [](const result::Result& point) {
      return point.status == result::Status::failed && point.elapsed_ns == 0;
    });
    if (!is_fruitless) deadline_ = Deadline::after(timeout_);
    return !is_fruitless || !deadline_.expired();
  }

 private:
  Duration timeout_;
  Deadline deadline_;
};

}  // namespace rdmascope
