#pragma once

#include "result/figure.h"

namespace rdmascope::app::plan {

/// A bound that a figure must keep: "p99 < 2ms", "server.accept.mean <= 50us", "failed == 0".
class Expectation {
 public:
  /// Throws a usage error for a malformed one, or a figure that the benchmark never gives.
  Expectation(std::string_view text, std::string_view benchmark);

  const std::string& text() const { return text_; }
  const result::Figure& figure() const { return figure_; }
  bool is_met_by(double value) const;
  /// The one of two values that is further toward, or past, the bound.
  double worse_of(double one, double other) const;

 private:
  std::string text_;
  result::Figure figure_;
  std::string relation_;
  double bound_ = 0;
};

}  // namespace rdmascope::app::plan
