#pragma once

#include "judge/evidence.h"

namespace rdmascope::judge {

/// A value against that of a good flow of its kind.
struct Ratio {
  /// 0 where there is no value.
  double ratio = 0;
  /// From this one on it counts as bad.
  double factor = 0;
  /// The standard deviation of good flows' logarithms.
  double spread = 0;

  /// Good flows of its distance are slower than nearer ones, so it says nothing for its ports.
  bool is_capped = false;

  bool is_bad() const { return ratio >= factor; }
  /// Noise would not bring a bad one this far down.
  bool is_clear() const { return ratio * ratio < factor; }
};

/// What one run shows by itself.
struct Reading {
  Ratio cost;
  Ratio tail;
  /// Nothing if it has lost what flows that collide do.
  std::optional<bool> is_lossy;
  /// Other flows of its round may be what slowed it, and what cost it packets.
  bool may_have_collided = false;
  bool may_have_lost_by_it = false;
  /// Those that a trace shows on its links account for that.
  bool has_collided = false;
};

/// Flows between pods may meet at switches of which nothing is known, but seldom three at once.
constexpr double kWorseThanAHiddenCollision = 2.6;

/// For each run. Flows are held only against those of one link layer, line rate, distance and load.
std::vector<Reading> read_runs(const Evidence& evidence);

}  // namespace rdmascope::judge
