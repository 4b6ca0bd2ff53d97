#pragma once

#include "mesh/broken_endpoints.h"
#include "mesh/culprits.h"
#include "mesh/membership.h"
#include "mesh/mesh_options.h"
#include "run/benchmark.h"

namespace rdmascope::mesh {

/// Lists the absent members and the culprits in the details. The first few also become errors, or
/// if merely slow, warnings.
void record_findings(const Membership& membership, const std::vector<Culprit>& culprits,
                     result::Result& result);

/// Builds the one result of a point from the members' reports, as they come.
class ResultBuilder {
 public:
  ResultBuilder(const Membership& membership, const Benchmark& benchmark,
                const MeshOptions& options, const Json& parameters);

  /// A member's report on `flows`. Flows that were `cut_short` give samples but no verdict.
  /// Throws if it is malformed.
  void add_report(const std::vector<Flow>& flows, const Json& report, bool cut_short);
  /// Flows whose client was lost before it could report.
  void add_unreported(const std::vector<Flow>& flows);
  bool is_bound_to_fail(Flow flow) const { return broken_.is_bound_to_fail(flow); }
  void add_skipped() { skipped_ += is_rerunning_ ? 0 : 1; }
  void add_counters(const Member& member, const Json& by_device);
  /// `start_spread` is the time within which all of its flows were started.
  void end_round(Duration start_spread);

  /// Gives the flows that look slow. From now on a report can only clear those of the suspicion:
  /// the figures and samples stay those of the first runs.
  std::set<Flow> begin_reruns();

  /// Whether its first run failed. Call it after begin_reruns().
  bool has_failed(Flow flow) const;

  result::Result conclude();

 private:
  void add_fault(Flow flow, Fault fault);
  void add_rerun(const Observation& seen);
  void add_findings();
  Json describe_endpoints() const;

  const Membership& membership_;
  const result::Declaration& declared_;
  const options::Description description_;
  const bool higher_is_better_;
  const MeshOptions& options_;
  BrokenEndpoints broken_{membership_.host_of};
  result::Result total_;
  result::Result round_;
  std::vector<Observation> observations_;
  std::vector<std::pair<Flow, Fault>> faults_;  // the first of each kind
  uint64_t rounds_ = 0;
  uint64_t skipped_ = 0;
  bool is_rerunning_ = false;
  uint64_t reruns_ = 0;
  Duration widest_start_{};
  Duration all_starts_{};
};

}  // namespace rdmascope::mesh
