#pragma once

#include "agent/orders.h"
#include "flow/run.h"
#include "judge/expectation.h"
#include "judge/speed.h"

namespace rdmascope {

/// What the rounds of one point come to, as the agents' reports arrive.
class Tally {
 public:
  /// With `keeps_results`, each report is of one flow and is kept whole. Otherwise it is merged.
  Tally(const Benchmark& benchmark, std::span<const judge::Expectation> expectations,
        bool keeps_results);

  /// An agent's report on `flows`. Flows that were `cut_short` give samples but no verdict. Throws
  /// if it is malformed.
  void add_report(const std::vector<Flow>& flows, agent::RoundReport report, bool cut_short);
  /// A flow that failed in its set-up, or that probes have shown would fail.
  void add_unstarted(Flow flow, Fault fault);
  /// An agent has not reported. Its `failed` flows are none if the round was cut short.
  void add_missing_report(const std::vector<Flow>& failed);
  /// `start_spread` is the time within which all of its flows were started.
  void end_round(Duration start_spread);

  /// Ends the first runs. From now on a report only goes to this judge: the figures and samples
  /// stay those of the first runs.
  const judge::SpeedJudge& begin_reruns(const judge::Layout& layout, double slow_factor);
  bool is_rerunning() const { return speed_.has_value(); }

  /// Whether most of its runs were.
  bool was_disturbed(Flow flow) const {
    const auto found = disturbed_less_quiet_.find(flow);
    return found != disturbed_less_quiet_.end() && found->second >= 0;
  }

  /// All that was merged, with the counts of rounds and flows.
  result::Result take_total();

  std::vector<judge::Observation> first_runs;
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
  void add_first_run(Flow flow, const agent::FlowReport& report, bool cut_short);
  void add_rerun(Flow flow, const agent::FlowReport& report);
  /// Higher is worse. Nothing if it failed, or has no figure.
  std::optional<double> cost_of(const agent::FlowReport& report) const;
  void warn_about_rates();

  const result::Declaration& declared_;
  const options::Description description_;
  const std::span<const judge::Expectation> expectations_;
  const bool keeps_results_;
  std::optional<judge::SpeedJudge> speed_;
  result::Result total_;
  /// Those that have been too slow for their --rate or --limit in every run.
  std::map<Flow, Fault> shortfalls_;
  /// Of each flow, from its first disturbed run on.
  std::map<Flow, int> disturbed_less_quiet_;
  uint64_t rounds_ = 0;
  uint64_t reruns_ = 0;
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
