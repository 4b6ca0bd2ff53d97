#pragma once

#include "base/error.h"

namespace rdmascope::result {

enum class Unit {
  count,
  bytes,
  nanoseconds,
  nanoseconds_per_gib,
  fraction,  // of a whole, so it reads as a percentage
  ratio,
  per_second,
  bytes_per_second,
  bits_per_second,
};

/// Which way is good. `compare` judges only the metrics that have one.
enum class Better { neither, more, less };

/// What merge() makes of the values of several runs.
enum class Merge {
  none,  // it holds for one run alone
  sum,
  highest,
  rate,  // all their work, over the time that they took
  mean,  // over the time of runs in turn; runs at once have none
};

/// One number of a result's `metrics`, as its benchmark declares it.
struct Metric {
  std::string_view name;
  Unit unit = Unit::count;
  Merge merge = Merge::none;
  Better better = Better::neither;
};

/// Every result has it, beside its `metrics`.
inline constexpr Metric kElapsed{"elapsed_ns", Unit::nanoseconds, Merge::none, Better::less};

/// Any result may have it: 1 if something other than what was measured is known to be in its times.
inline constexpr Metric kDisturbed{"disturbed", Unit::count, Merge::highest};

/// Traffic has it where both ends' ports count retransmissions or packets out of sequence.
inline constexpr Metric kLossEvents{"loss_events", Unit::count, Merge::sum};

// The metrics that several benchmarks have.
inline constexpr Metric kCompleted{"completed", Unit::count, Merge::sum};
inline constexpr Metric kFailed{"failed", Unit::count, Merge::sum};
inline constexpr Metric kMessages{"messages", Unit::count, Merge::sum};

inline constexpr Metric kOutages{"outages", Unit::count, Merge::sum};
inline constexpr Metric kLongestOutage{"longest_outage_ns", Unit::nanoseconds, Merge::highest};
inline constexpr Metric kStalls{"stalls", Unit::count, Merge::sum};
inline constexpr Metric kLongestStall{"longest_stall_ns", Unit::nanoseconds, Merge::highest};

/// A step of one side, and what the reports need to know of it.
struct DeclaredStep {
  std::string_view name;
  std::string_view label;    // for a table, where the name will not do
  bool is_charted = false;   // beside the principal step
  bool is_enclosed = false;  // its time is part of another step's
  bool awaits_event = false;
  bool tears_down = false;
  const Metric* rate = nullptr;
  const Metric* time_per_gib = nullptr;
};

/// The one number of a flow that stands in a mesh's matrix.
struct MatrixCell {
  const Metric* metric = nullptr;  // null for the median of the principal step
  std::string_view caption;
};

/// All that a benchmark can put in a result. Plans, `compare`, `mesh` and the reports go by it.
struct Declaration {
  std::vector<const Metric*> metrics;
  std::vector<DeclaredStep> client_steps;
  std::vector<DeclaredStep> server_steps;
  /// The client's step that stands for the whole, if there is one.
  std::string_view principal_step;
  /// What a search finds. A result that has it took its other figures at that value.
  const Metric* search_result = nullptr;
  /// Without it a mesh cannot run the benchmark.
  std::optional<MatrixCell> mesh;
  /// The keys of the parameters that the benchmark probes or tunes.
  std::vector<std::string_view> probed;
  /// An expectation may name any counter of its ports.
  bool bounds_counters = false;

  const std::vector<DeclaredStep>& steps(Side side) const {
    return side == Side::client ? client_steps : server_steps;
  }
  /// Null if it is not declared.
  const Metric* metric(std::string_view name) const {
    const auto found = std::ranges::find(metrics, name, &Metric::name);
    return found == metrics.end() ? nullptr : *found;
  }
  /// One without any role if it is not declared.
  DeclaredStep step(std::string_view name, Side side) const {
    const auto found = std::ranges::find(steps(side), name, &DeclaredStep::name);
    return found == steps(side).end() ? DeclaredStep() : *found;
  }
  /// What a file calls the figure in `mesh`.
  std::string matrix_figure() const {
    if (!mesh) return "";
    return mesh->metric != nullptr ? std::string(mesh->metric->name)
                                   : std::string(principal_step) + "_p50_ns";
  }
};

}  // namespace rdmascope::result

namespace rdmascope {

using result::Better;
using result::DeclaredStep;
using result::kCompleted;
using result::kFailed;
using result::kMessages;
using result::Merge;
using result::Metric;
using result::Unit;

}  // namespace rdmascope
