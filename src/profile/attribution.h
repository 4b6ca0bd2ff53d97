#pragma once

#include "base/json.h"
#include "profile/recording.h"
#include "result/details.h"

namespace rdmascope::profile {

/// One step of one thread, between two readings of the Clock.
struct Span {
  uint64_t start;
  uint64_t end;
  uint32_t thread;
  /// Its place among the steps' names.
  uint32_t step;
};

/// The root of the stacks that belong to no step.
constexpr std::string_view kWorkersRoot = "[kernel workers]";

/// `details.profile`. Each moment of a thread goes to the step that began last among those that
/// had not ended.
result::Profile attribute(std::vector<Span> spans, const std::vector<std::string>& steps,
                          Recording recording);

}  // namespace rdmascope::profile
