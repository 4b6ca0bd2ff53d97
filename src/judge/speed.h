#pragma once

#include "judge/culprits.h"

namespace rdmascope::judge {

/// No flow is run again more often than this for its own sake.
constexpr uint32_t kMostReruns = 6;

/// The chance that is allowed for noise alone to get anybody named.
constexpr double kChanceOfFalseBlame = 0.01;

/// By Layout::standard_of, the cost of a good flow.
std::map<uint32_t, double> good_costs(std::span<const Observation> runs, const Layout& layout,
                                      double slow_factor);

/// Decides who is slow. A flow's first run can only raise a suspicion. The evidence comes from
/// reruns: those of a suspect's flows must be slower than chance allows, given the reruns of flows
/// that had done well, the controls.
class SpeedJudge {
 public:
  SpeedJudge(const std::vector<Observation>& first_runs, Layout layout, double slow_factor);

  /// Without a cost the flow gave no figure, and is not to be run again.
  void add_rerun(Flow flow, std::optional<double> cost);
  Judgement judgement() const;

  /// It has had a figure in every run.
  bool can_run(Flow flow) const;
  /// It can run, and has done well.
  bool is_control(Flow flow) const;
  uint32_t standard_of(Flow flow) const { return layout_.standard_of(flow); }

 private:
  struct Record {
    Flow flow;
    double slowdown = 0;  // the least so far
    uint32_t reruns = 0;
    bool can_run = true;
  };

  /// What is known of the flows of one standard.
  struct Standard {
    double good_cost = 0;
    /// For each rerun of a control, the slowdown that such noise could pass for.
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

}  // namespace rdmascope::judge
