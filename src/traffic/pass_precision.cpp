// A PassRunner's part in --precision.

#include <fmt/format.h>

#include "base/units.h"
#include "traffic/metrics.h"
#include "traffic/pass_runner.h"

namespace rdmascope::traffic {

// At least half of --duration is left for what counts.
void PassRunner::set_goal() {
  if (!work_.asked.precision) return;
  goal_.emplace(*work_.asked.precision / 100, work_.threads, work_.duration / 2 - dropped_);
  for (size_t thread = 0; thread < work_.threads; ++thread)
    workers_[thread]->pursue(&*goal_, thread);
}

// A histogram cannot give up a part of its samples, so all that was measured goes with the warm-up.
PassSequence PassRunner::drop_warm_up() {
  Totals& quiet = totals_.at(static_cast<size_t>(Condition::quiet));
  dropped_ += Duration(std::exchange(quiet, Totals(work_.qps)).elapsed_ns);
  for (const auto& worker : workers_) worker->start_over();
  set_goal();
  return {work_, std::max(work_.duration - dropped_, work_.duration / 2)};
}

void PassRunner::report_precision(const datapath::PrecisionGoal& goal) {
  result::Result& result = session_.result();
  const std::optional<double> reached = goal.reached();
  if (reached) result.set(kPrecision, *reached);
  result.set(kDroppedWarmUp, nanoseconds(dropped_));
  if (goal.is_over() || 100 * reached.value_or(1) <= work_.asked.precision) return;
  result.warn(
      fmt::format("--precision was not reached within {}; give a longer --duration, or look for "
                  "what makes the run unsteady",
                  format_duration(work_.duration)));
}

}  // namespace rdmascope::traffic
