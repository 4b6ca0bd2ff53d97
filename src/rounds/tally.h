#pragma once

#include "agent/orders.h"
#include "flow/run.h"
#include "judge/expectation.h"
#include "judge/judgement.h"

namespace rdmascope {

/// What the rounds of one point come to, as the agents' reports arrive.
class Tally {
 public:
  /// With `keeps_results`, each report is of one flow and is kept whole. Otherwise it is merged.
  Tally(const Benchmark& benchmark, std::span<const judge::Expectation> expectations,
        bool keeps_results, const judge::Layout& layout);

  /// An agent's report on `trials`. Flows that were `cut_short` give samples but no verdict. Throws
  /// if it is malformed. Only first runs add to the figures and the samples.
  void add_report(std::span<const judge::Trial> trials, agent::RoundReport report, bool cut_short);
  /// A flow that failed in its set-up, or that `is_cut`.
  void add_unstarted(const judge::Trial& trial, Fault fault, bool is_cut);
  /// An agent has not reported. Its `failed` flows are none if the round was cut short.
  void add_missing_report(std::span<const judge::Trial> failed);
  /// `start_spread` is the time within which all of its flows were started.
  void end_round(Duration start_spread);

  /// All that was merged, with the counts of rounds and flows. In a screen all rounds count, and a
  /// flow that has collided is held to no bound.
  result::Result take_total(bool is_screen);

  judge::Evidence evidence;
  std::map<Flow, RunResult> kept;
  std::vector<std::pair<Flow, Fault>> faults;  // the first of each kind
  uint64_t skipped = 0;
  /// Some were of those that the cluster cannot carry.
  bool has_left_flows_out = false;
  judge::Judgement judgement;
  /// What ended the point early.
  std::optional<Fault> failure;

 private:
  void add_fault(Flow flow, Fault fault);
  void observe(const judge::Trial& trial, const agent::FlowReport& report);
  void hold_to_bounds(bool is_screen);
  void warn_about_rates();

  const result::Declaration& declared_;
  const options::Description description_;
  const std::span<const judge::Expectation> expectations_;
  const bool keeps_results_;
  /// By first run, where there are expectations.
  std::vector<std::pair<size_t, agent::FlowReport>> to_bound_;
  std::set<Flow> have_failed_;
  result::Result total_;
  /// Those that have been too slow for their --rate or --limit in every run.
  std::map<Flow, Fault> shortfalls_;
  uint32_t rounds_ = 0;
  uint32_t rounds_of_first_runs_ = 0;
  bool round_has_first_runs_ = false;
  Duration widest_start_{};
  Duration all_starts_{};
  // The total's rates leave out a round in which some flow's share is unknown, since that share
  // would count as nothing.
  result::Result round_;
  result::Result whole_rounds_;
  bool round_is_whole_ = true;
  uint64_t partial_rounds_ = 0;
  double round_figures_ = 0;
  /// What the whole rounds would have done if each flow had kept its rate until the last had ended.
  double work_at_own_rates_ = 0;
};

}  // namespace rdmascope
