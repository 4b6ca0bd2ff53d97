#pragma once

#include <fmt/format.h>

#include <utility>

#include "base/units.h"
#include "mesh/totals.h"

namespace rdmascope::mesh {

/// The rates of a whole mesh: what its rounds did, over their time. A round in which some flow's
/// share is unknown is left out, since that share would count as nothing.
class TotalRates {
 public:
  explicit TotalRates(const result::Declaration& declared) : declared_(declared) {}

  /// A flow of this round, with its figure in the matrix.
  void add_flow(double figure) { round_figures_ += figure; }
  void add_unknown_flow() { round_is_whole_ = false; }

  void end_round(result::Result round) {
    const double figures = std::exchange(round_figures_, 0);
    if (!std::exchange(round_is_whole_, true)) {
      partial_rounds_ += round.elapsed_ns > 0 ? 1 : 0;
      return;
    }
    work_at_own_rates_ += figures * static_cast<double>(round.elapsed_ns) / 1e9;
    round.steps.clear();
    add_consecutive(whole_rounds_, round, declared_);
  }

  void publish(result::Result& total) const {
    for (const result::Metric* metric : declared_.metrics) {
      if (is_rate(metric) && whole_rounds_.has(*metric->rate_of) && whole_rounds_.elapsed_ns > 0) {
        total.set(*metric,
                  per_second(whole_rounds_.count(*metric->rate_of), whole_rounds_.elapsed_ns));
      }
    }
    const result::Metric* figure = declared_.mesh ? declared_.mesh->metric : nullptr;
    if (!is_rate(figure)) return;
    if (partial_rounds_ > 0) {
      total.warn(
          fmt::format("a flow's figures are missing in {}, so the counts are too low and the "
                      "total rates leave that time out",
                      format_count(partial_rounds_, "round")));
    }
    const double work = whole_rounds_.number(*figure->rate_of);
    if (work < work_at_own_rates_ / 2) {
      total.warn(fmt::format(
          "some flows ended long before others of their round, so the total rate is only {:.0f}% "
          "of the sum of the flows' own; give a --duration that is long even for the slow ones",
          100 * work / work_at_own_rates_));
    }
  }

 private:
  static bool is_rate(const result::Metric* metric) {
    return metric != nullptr && metric->merge == result::Merge::rate;
  }

  const result::Declaration& declared_;
  result::Result whole_rounds_;
  /// What those rounds would have done if each flow had kept its rate until the last had ended.
  double work_at_own_rates_ = 0;
  uint64_t partial_rounds_ = 0;
  double round_figures_ = 0;
  bool round_is_whole_ = true;
};

}  // namespace rdmascope::mesh
