#include "benchmarks/resource/thread_group.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rdmascope::benchmarks::resource {

void ActiveTime::cover(uint64_t round, uint64_t start, uint64_t end, uint64_t objects) {
  const std::lock_guard lock(mutex_);
  if (round != round_) {
    earlier_rounds_ns_ += end_ - start_;
    round_ = round;
    start_ = end_ = objects_ = 0;
  }
  if (objects == 0) return;
  start_ = objects_ == 0 ? start : std::min(start_, start);
  end_ = std::max(end_, end);
  objects_ += objects;
  thread_ns_ += end - start;
}

void ThreadGroup::refuse(uint64_t round, Fault fault, bool is_of_create) {
  const std::lock_guard lock(mutex_);
  if (refused_round_.exchange(round) == round) return;
  refusal_ = std::move(fault);
  refusal_is_of_create_ = is_of_create;
}

Fault ThreadGroup::name_limit(Fault fault, uint64_t held, const OpenedDevice& opened) {
  const std::lock_guard lock(mutex_);
  limit = find_limit(fault, held, options, opened);
  held_at_limit = held;
  if (limit) {
    fault.cause = limit->cause;
    fault.remedy = limit->remedy;
  }
  return fault;
}

void ThreadGroup::classify_refusal(const OpenedDevice& opened) {
  const uint64_t held = creating.objects_in_last_round();
  Fault fault = name_limit(refusal_, held, opened);
  if (limit && options.seeks_ceiling() && held > 0) return;
  if (held > 0) {
    fault.kind = FaultKind::failed;
    fault.message += " after " + format_count(held);
    if (!options.seeks_ceiling()) fault.message += " of " + format_count(options.count);
  }
  if (!failure()) create_failed = refusal_is_of_create_ && fault.kind == FaultKind::failed;
  fail(std::move(fault));
}

void ThreadGroup::fail(Fault fault) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(fault);
}

std::optional<Fault> ThreadGroup::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void wait_for_enter(std::string_view before, const Progress& progress, const Stop& stop) {
  progress.announce({fmt::format("paused: press Enter to {} the objects", before)});
  char typed = 0;
  // A person may take any time, and a signal ends the wait.
  while (typed != '\n' && stop.wait_for(STDIN_FILENO, Deadline::after(24h))) {
    if (read(STDIN_FILENO, &typed, 1) <= 0) return;
  }
}

}  // namespace rdmascope::benchmarks::resource
