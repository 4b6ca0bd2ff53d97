#pragma once

#include "flow/benchmark.h"
#include "result/figure.h"

namespace rdmascope::judge {

/// A bound that a figure must keep: "p99 < 2ms", "server.accept.mean <= 50us", "failed == 0".
class Expectation {
 public:
  /// Throws a usage error for a malformed one, or a figure that the benchmark never gives.
  Expectation(std::string_view text, const Benchmark& benchmark);

  std::string text() const { return bound_.text(); }
  const result::Figure& figure() const { return figure_; }
  /// For a bare number that was probably meant in another unit: how it reads, and what to write.
  const std::string& doubt() const { return amount_.doubt; }

  /// Whether a loopback lacks its figure.
  bool needs_link() const;
  result::BoundTally start_tally() const { return {text(), figure_.key()}; }
  /// The one way to hold a value against it: that of a mesh's flow, or of a point or a port. One
  /// without a value never meets it.
  void count(const result::Cell& cell, bool lacks_samples, bool is_disturbed,
             result::BoundTally& tally) const;

  /// The right-hand side: "2ms", "390Gb/s", "90%".
  struct Amount {
    double value = 0;  // in the figure's own unit
    std::string doubt;
  };

 private:
  /// Whether the first is further toward, or past, the bound.
  bool is_worse(double one, double other) const;

  result::Bound bound_;
  result::Figure figure_;
  Amount amount_;
};

/// From the lines of --expect, where a doubt is an error. Throws a usage error.
std::vector<Expectation> read_expectations(const std::string& lines, const Benchmark& benchmark);

}  // namespace rdmascope::judge
