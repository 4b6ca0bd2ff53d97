#pragma once

#include "app/plan/bound_amount.h"
#include "result/bound.h"
#include "result/figure.h"
#include "run/benchmark.h"

namespace rdmascope::app::plan {

/// A bound that a figure must keep: "p99 < 2ms", "server.accept.mean <= 50us", "failed == 0".
class Expectation {
 public:
  /// Throws a usage error for a malformed one, or a figure that the benchmark never gives.
  Expectation(std::string_view text, const Benchmark& benchmark);

  std::string text() const { return bound_.text(); }
  const result::Figure& figure() const { return figure_; }
  /// These two are as in BoundAmount.
  const std::string& doubt() const { return amount_.doubt; }
  bool is_senseless() const { return amount_.is_senseless; }
  bool is_met_by(double value) const { return holds(value, bound_.relation, amount_.value); }
  /// The one of two values that is further toward, or past, the bound.
  double worse_of(double one, double other) const;

 private:
  result::Bound bound_;
  result::Figure figure_;
  BoundAmount amount_;
};

}  // namespace rdmascope::app::plan
