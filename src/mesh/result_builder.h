#pragma once

#include "mesh/broken_endpoints.h"
#include "mesh/flow_bounds.h"
#include "mesh/flow_report.h"
#include "mesh/like_warnings.h"
#include "mesh/membership.h"
#include "mesh/mesh_options.h"
#include "mesh/rails.h"
#include "mesh/speed_judge.h"
#include "mesh/total_rates.h"
#include "run/benchmark.h"

namespace rdmascope::mesh {

/// Builds the one result of a point from the members' reports, as they come.
class ResultBuilder {
 public:
  ResultBuilder(const Membership& membership, const Rails& rails, const Benchmark& benchmark,
                const MeshOptions& options, const Json& parameters,
                const std::vector<FlowBound>& bounds);

  /// A member's report on `flows`. Flows that were `cut_short` give samples but no verdict.
  /// Gives those that failed. Throws if it is malformed.
  std::vector<Flow> add_report(const std::vector<Flow>& flows, const Json& report, bool cut_short);
  /// A flow that failed in its set-up, or that probes have shown would fail.
  void add_unstarted(Flow flow, Fault fault);
  /// Flows whose client was lost before it could report.
  void add_unreported(const std::vector<Flow>& flows);
  /// The round was cut short, and a member's report did not come in time.
  void add_missing_report() { rates_.add_unknown_flow(); }
  bool is_bound_to_fail(Flow flow) const { return broken_.is_bound_to_fail(flow); }
  void add_skipped() { skipped_ += judge_ ? 0 : 1; }
  void add_counters(const Member& member, const Json& by_device);
  /// `start_spread` is the time within which all of its flows were started.
  void end_round(Duration start_spread);

  /// Ends the first runs. From now on a report only gives the judge another look: the figures and
  /// samples stay those of the first runs.
  const SpeedJudge& begin_later_looks();

  const Layout& layout() const { return layout_; }
  std::span<const Observation> observations() const { return observations_; }

  result::Result conclude();

 private:
  void add_fault(Flow flow, Fault fault);
  void add_first_run(Flow flow, const FlowReport& report, bool cut_short);
  void add_later_look(Flow flow, const FlowReport& report, bool cut_short);
  Json describe_matrix();
  void add_findings();
  void add_warnings_of_members();
  Json describe_endpoints() const;

  const Membership& membership_;
  const Rails& rails_;
  const Layout layout_;
  const result::Declaration& declared_;
  const options::Description description_;
  const bool higher_is_better_;
  const MeshOptions& options_;
  BrokenEndpoints broken_{membership_.host_of};
  TotalRates rates_{declared_};
  std::optional<SpeedJudge> judge_;  // once the first runs are over
  result::Result total_;
  result::Result round_;
  std::vector<Observation> observations_;
  std::vector<BoundTally> tallies_;
  std::vector<std::pair<Flow, Fault>> faults_;  // the first of each kind
  LikeWarnings port_warnings_;
  uint64_t rounds_ = 0;
  uint64_t skipped_ = 0;
  uint64_t reruns_ = 0;
  Duration widest_start_{};
  Duration all_starts_{};
};

}  // namespace rdmascope::mesh
