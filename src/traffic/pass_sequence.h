#pragma once

#include "datapath/loops/pass.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

using datapath::Condition;
using datapath::kConditions;
using datapath::Pass;

/// Throws unless it is a pass that this run could have.
void require_fitting(const Pass& pass, const Config& work);

/// Cuts a run into passes: a warm-up, then the measurement. With churn, the two conditions each
/// get the whole amount, in slices that alternate so that drift favours neither.
class PassSequence {
 public:
  /// A timed run gets `duration`, which may be less than its own.
  PassSequence(const Config& work, Duration duration);

  /// Nothing when the run is over. Call measured() before asking for another.
  std::optional<Pass> next();
  /// The last pass took this long.
  void measured(uint64_t window_ns);

 private:
  struct Slice {
    Condition condition;
    uint64_t messages;
    Duration duration;
  };

  uint64_t most_in_a_pass_;
  std::vector<Slice> slices_;  // the next one last
  Pass last_;
  std::array<uint64_t, kConditions> elapsed_ns_{};
};

}  // namespace rdmascope::traffic
