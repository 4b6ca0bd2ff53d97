#pragma once

#include <cstdint>
#include <map>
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

/// The chance that is allowed for noise alone to get anybody named.
constexpr double kChanceOfFalseBlame = 0.01;

/// By Layout::standard_of, the cost of a good flow.
std::map<uint32_t, double> good_costs(std::span<const Observation> runs, const Layout& layout,
                                      double slow_factor);

/// Decides who is slow. A flow's first run can only raise a suspicion. The evidence comes from
/// later looks: those at a suspect's flows must be slower than chance allows, given the later
/// looks at flows that had done well, the controls.
class SpeedJudge {
 public:
  SpeedJudge(const std::vector<Observation>& first_runs, Layout layout, double slow_factor);

  /// Without a cost the flow gave no figure, and is not to be run again.
  void add_look(Flow flow, std::optional<double> cost);
  SpeedVerdict verdict() const;

  /// It has had a figure in every run.
  bool can_run(Flow flow) const;
  /// It can run, and has done well.
  bool is_control(Flow flow) const;
  uint32_t standard_of(Flow flow) const { return layout_.standard_of(flow); }

 private:
  struct Record {
    Flow flow;
    double slowdown = 0;  // the least so far
    uint32_t later_looks = 0;
    bool can_run = true;
  };

  /// What is known of the flows of one standard.
  struct Standard {
    double good_cost = 0;
    /// For each look at a control, the slowdown that such noise could pass for.
    std::vector<double> noise;
  };

  /// The size of `records_` if it has none.
  size_t index_of(Flow flow) const;
  bool is_slow(const Record& record) const { return record.slowdown >= slow_factor_; }
  bool is_beyond_noise(const Culprit& culprit) const;

  Layout layout_;
  double slow_factor_;
  std::vector<Record> records_;  // sorted by flow
  std::map<uint32_t, Standard> standards_;
  size_t first_suspects_ = 0;
};

}  // namespace rdmascope::mesh
