#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "mesh/culprits.h"

namespace rdmascope::mesh {

/// No flow is run again more often than this for its own sake.
constexpr uint32_t kMostLaterLooks = 6;

struct SpeedVerdict {
  /// Hosts and endpoints before links, and the worst first.
  std::vector<Culprit> culprits;
  /// Flows that looked slow, and then did well.
  size_t cleared = 0;
  /// Flows that never did well, but whose looks are too few to tell them from the noise.
  size_t undecided = 0;
  /// Those of the undecided that may be run again.
  std::set<Flow> suspects;
};

/// Decides who is slow. A flow's first run can only raise a suspicion. The evidence comes from
/// later looks: those at a suspect's flows must be slower than chance allows, given the later
/// looks at flows that had done well, the controls.
///
/// Flows inside a host are held only against their like, since they never touch the fabric.
class SpeedJudge {
 public:
  /// `host_of` must outlive it.
  SpeedJudge(const std::vector<Observation>& first_runs, const std::vector<uint32_t>& host_of,
             double slow_factor);

  /// Without a cost the flow gave no figure, and is not to be run again.
  void add_look(Flow flow, std::optional<double> cost);
  SpeedVerdict verdict() const;

  /// It has had a figure in every run.
  bool can_run(Flow flow) const;
  /// It can run, and has done well.
  bool is_control(Flow flow) const;
  bool is_inside_a_host(Flow flow) const { return host_of_[flow.from] == host_of_[flow.to]; }

 private:
  struct Record {
    Flow flow;
    double slowdown = 0;  // the least so far
    uint32_t later_looks = 0;
    bool can_run = true;
  };

  /// What is known of the flows between hosts, or of those inside one.
  struct Path {
    double good_cost = 0;
    /// For each look at a control, the slowdown that such noise could pass for.
    std::vector<double> noise;
  };

  /// The size of `records_` if it has none.
  size_t index_of(Flow flow) const;
  size_t path_of(Flow flow) const { return is_inside_a_host(flow) ? 1 : 0; }
  bool is_slow(const Record& record) const { return record.slowdown >= slow_factor_; }
  bool is_beyond_noise(const Culprit& culprit) const;

  const std::vector<uint32_t>& host_of_;
  double slow_factor_;
  std::vector<Record> records_;  // sorted by flow
  std::array<Path, 2> paths_;
  size_t first_suspects_ = 0;
};

}  // namespace rdmascope::mesh
