#include "rounds/tally.h"

#include "result/result.h"

namespace rdmascope {

Tally::Tally(const Benchmark& benchmark, std::span<const judge::Expectation> expectations,
             bool keeps_results, const judge::Layout& layout)
    : evidence{layout},
      declared_(*benchmark.declared),
      description_(benchmark.describe()),
      expectations_(expectations),
      keeps_results_(keeps_results) {
  for (const judge::Expectation& expectation : expectations)
    total_.details.expectations.push_back(expectation.start_tally());
}

void Tally::add_report(std::span<const judge::Trial> trials, agent::RoundReport report,
                       bool cut_short) {
  wire::require_length(report.flows, trials.size());
  for (size_t index = 0; const judge::Trial& trial : trials) {
    agent::FlowReport& one = report.flows[index++];
    const bool is_first = trial.purpose == result::Purpose::first;
    if (!one.fault && trial.is_plain()) shortfalls_.erase(trial.flow);
    // It is slow and not broken, and so is judged by its figure.
    if (const auto fault = one.fell_short ? std::exchange(one.fault, {}) : std::nullopt;
        fault && is_first)
      shortfalls_.emplace(trial.flow, *fault);
    if (is_first) round_figures_ += one.figure.value_or(0);
    if (is_first && !one.figure && (!one.fault || cut_short)) round_is_whole_ = false;
    if (one.fault && cut_short) continue;
    if (is_first && !one.fault && !expectations_.empty())
      to_bound_.emplace_back(evidence.runs.size(), one);
    observe(trial, one);
  }
  if (std::ranges::count(trials, result::Purpose::first, &judge::Trial::purpose) == 0) return;
  round_has_first_runs_ = true;
  if (keeps_results_) {
    kept[trials.front().flow] = std::move(report.total);
    return;
  }
  result::Result& part = report.total.result;
  merge(round_, part, declared_, result::Timing::at_once);
  // The values that the flows probed, but for those that differ by host.
  total_.parameters.update(options::replace_local(description_, part.parameters));
  result::add_unlike_warnings(total_, part.warnings);
  total_.details.gpus.merge(part.details.gpus);
}

void Tally::add_unstarted(const judge::Trial& trial, Fault fault, bool is_cut) {
  if (keeps_results_ && !trial.is_later()) add_fault(trial.flow, fault);
  observe(trial, {.fault = std::move(fault)});
  evidence.runs.back().is_cut = is_cut;
}

void Tally::add_missing_report(std::span<const judge::Trial> failed) {
  round_is_whole_ = false;
  for (const judge::Trial& trial : failed) evidence.runs.push_back({trial, rounds_, true});
}

void Tally::observe(const judge::Trial& trial, const agent::FlowReport& report) {
  judge::Observation& run =
      evidence.runs.emplace_back(judge::Observation{trial, rounds_, report.fault.has_value()});
  run.figure = report.figure.value_or(0);
  run.is_disturbed = report.is_disturbed;
  if (report.fault) {
    // An experiment may ask for too much, and that is no fault of the cluster.
    Fault fault = *report.fault;
    if (evidence.rules.are_probes && trial.is_plain())
      evidence.causes.insert_or_assign(trial.flow, fault);

    const bool is_news = have_failed_.insert(trial.flow).second;
    if (trial.is_later()) fault.message += ", when the flow was run again";
    if (trial.is_later() ? is_news : trial.is_plain() && !keeps_results_)
      add_fault(trial.flow, std::move(fault));
    return;
  }
  const double value = report.judged_figure.value_or(run.figure);
  if (value > 0) run.cost = flow_figure(declared_).better == Better::more ? 1 / value : value;
  run.tail = report.tail.value_or(0);
  run.share = report.share.value_or(0);
  const auto [losses, messages] = report.losses.value_or(std::pair(0, 0));
  run.losses = losses;
  run.loss = static_cast<double>(losses) / static_cast<double>(std::max<uint64_t>(messages, 1));
}

void Tally::hold_to_bounds(bool is_screen) {
  for (const auto& [number, report] : to_bound_) {
    if (is_screen && number < judgement.has_collided.size() && judgement.has_collided[number])
      continue;
    const Flow flow = evidence.runs[number].flow;
    for (size_t index = 0; index < expectations_.size(); ++index) {
      const auto [value, lacks_samples] = index < report.asked.size()
                                              ? report.asked[index]
                                              : std::pair(std::optional<double>(), false);
      if (report.is_loopback && expectations_[index].needs_link()) continue;
      expectations_[index].count({flow.from, flow.to, value}, lacks_samples, report.is_disturbed,
                                 total_.details.expectations[index]);
    }
  }
}

void Tally::add_fault(Flow flow, Fault fault) {
  constexpr size_t kMostFlowFaults = 8;
  const auto kind_of = [](const Fault& one) {
    return std::tie(one.kind, one.step, one.side, one.call, one.status);
  };
  for (auto& [first_flow, known] : faults) {
    if (kind_of(known) != kind_of(fault)) continue;
    ++known.count;
    return;
  }
  fault.count = 1;
  if (faults.size() < kMostFlowFaults) faults.emplace_back(flow, std::move(fault));
}

void Tally::end_round(Duration start_spread) {
  ++rounds_;
  if (!std::exchange(round_has_first_runs_, false)) {
    round_is_whole_ = true;
    return;
  }
  merge(total_, round_, declared_, result::Timing::in_turn);
  if (round_is_whole_) {
    work_at_own_rates_ += round_figures_ * static_cast<double>(round_.elapsed_ns) / 1e9;
    round_.steps.clear();
    merge(whole_rounds_, round_, declared_, result::Timing::in_turn);
  } else if (round_.elapsed_ns > 0) {
    ++partial_rounds_;
  }
  round_ = {};
  round_is_whole_ = true;
  round_figures_ = 0;
  widest_start_ = std::max(widest_start_, start_spread);
  all_starts_ += start_spread;
  ++rounds_of_first_runs_;
}

void Tally::warn_about_rates() {
  const Metric* figure = declared_.mesh ? declared_.mesh->metric : nullptr;
  if (figure != nullptr && figure->merge == Merge::rate) {
    if (partial_rounds_ > 0) {
      total_.warn(
          fmt::format("a flow's figures are missing in {}, so the counts are too low and the "
                      "total rates leave that time out",
                      format_count(partial_rounds_, "round")));
    }
    const double work =
        total_.number(*figure) * static_cast<double>(whole_rounds_.elapsed_ns) / 1e9;
    if (work < work_at_own_rates_ / 2) {
      total_.warn(fmt::format(
          "some flows ended long before others of their round, so the total rate is only {:.0f}% "
          "of the sum of the flows' own; give a --duration that is long even for the slow ones",
          100 * work / work_at_own_rates_));
    }
  }
  if (total_.elapsed_ns > 0 && nanoseconds(all_starts_) > total_.elapsed_ns / 10) {
    total_.warn(
        fmt::format("starting the flows took {} of the {} measured, so they overlapped only "
                    "in part and a total rate may be too high; give each flow more work",
                    format_time(nanoseconds(all_starts_)), format_time(total_.elapsed_ns)));
  }
}

result::Result Tally::take_total(bool is_screen) {
  hold_to_bounds(is_screen);
  for (const auto& [flow, fault] : shortfalls_) add_fault(flow, fault);
  drop_rates(total_, declared_);
  for (const Metric* metric : declared_.metrics) {
    if (metric->merge == Merge::rate && whole_rounds_.has(*metric) && whole_rounds_.elapsed_ns > 0)
      total_.set(*metric, whole_rounds_.number(*metric));
  }
  warn_about_rates();
  total_.set(result::kRounds, is_screen ? rounds_ : rounds_of_first_runs_);
  for (const Metric* count :
       {&result::kFlows, &result::kFailedFlows, &result::kSkippedFlows, &result::kRepeatedFlows})
    total_.set(*count, count == &result::kSkippedFlows ? skipped : 0);
  for (const judge::Observation& run : evidence.runs) {
    const bool is_first = run.purpose == result::Purpose::first;
    total_.add(is_first ? result::kFlows : result::kRepeatedFlows, 1);
    if (is_first && run.failed) total_.add(result::kFailedFlows, 1);
  }
  if (widest_start_ > 0ns) total_.set(result::kStartSpreadNs, nanoseconds(widest_start_));
  return std::move(total_);
}

}  // namespace rdmascope
