#pragma once

#include <atomic>
#include <vector>

#include "base/deadline.h"
#include "stats/batch_means.h"

namespace rdmascope::datapath {

/// Tells a client's workers when to stop: once each knows its own mean well enough, or one has seen
/// that the run began with a warm-up.
class PrecisionGoal {
 public:
  /// `wanted` is a fraction. A warm-up is looked for only in the first `warm_up_limit`.
  PrecisionGoal(double wanted, size_t workers, Duration warm_up_limit)
      : wanted_(wanted), warm_up_limit_(warm_up_limit), estimates_(workers), unsure_(workers) {}

  /// Only that worker calls it. True once the pass should end.
  bool add(size_t worker, uint64_t time_ns, uint64_t messages) {
    Estimate& estimate = estimates_[worker];
    if (is_over()) return true;
    if (estimate.means.add(time_ns, messages)) [[unlikely]] {
      judge(estimate);
    }
    return false;
  }
  bool is_over() const { return is_over_.load(std::memory_order_relaxed); }

  // Between passes.
  bool has_found_warm_up() const { return has_found_warm_up_; }
  /// Of the least sure worker, which bounds that of their sum.
  std::optional<double> reached() const;

 private:
  struct alignas(64) Estimate {
    // No run is judged on less than 10 ms, which holds a few ticks of the kernel's timer.
    stats::BatchMeans means{10'000'000 / 16};
    /// As last judged, if that met the goal.
    std::optional<double> reached;
  };

  void judge(Estimate& estimate);

  double wanted_;
  Duration warm_up_limit_;
  std::vector<Estimate> estimates_;
  std::atomic<size_t> unsure_;
  std::atomic<bool> has_found_warm_up_ = false;
  std::atomic<bool> is_over_ = false;
};

}  // namespace rdmascope::datapath
