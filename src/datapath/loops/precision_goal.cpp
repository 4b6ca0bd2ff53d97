#include "datapath/loops/precision_goal.h"

#include <algorithm>

namespace rdmascope::datapath {

void PrecisionGoal::judge(Estimate& estimate) {
  const stats::BatchMeans& means = estimate.means;
  if (Duration(means.elapsed_ns()) <= warm_up_limit_ && means.shows_warm_up(wanted_ / 4)) {
    has_found_warm_up_ = is_over_ = true;
    return;
  }
  if (estimate.reached) ++unsure_;
  estimate.reached = means.precision() <= wanted_ ? means.precision() : std::nullopt;
  if (estimate.reached && --unsure_ == 0) is_over_ = true;
}

std::optional<double> PrecisionGoal::reached() const {
  double widest = 0;
  for (const Estimate& estimate : estimates_) {
    const auto precision =
        estimate.reached && is_over() ? estimate.reached : estimate.means.precision();
    if (!precision) return {};
    widest = std::max(widest, *precision);
  }
  return widest;
}

}  // namespace rdmascope::datapath
