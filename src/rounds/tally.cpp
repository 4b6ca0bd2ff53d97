#include "rounds/tally.h"

#include "result/result.h"

namespace rdmascope {

Tally::Tally(const Benchmark& benchmark, std::span<const judge::Expectation> expectations,
             bool keeps_results)
    : declared_(*benchmark.declared),
      description_(benchmark.describe()),
      expectations_(expectations),
      keeps_results_(keeps_results) {
  for (const judge::Expectation& expectation : expectations)
    total_.details.expectations.push_back(expectation.start_tally());
}

void Tally::add_report(const std::vector<Flow>& flows, agent::RoundReport report, bool cut_short) {
  wire::require_length(report.flows, flows.size());
  for (size_t index = 0; index < flows.size(); ++index) {
    agent::FlowReport& one = report.flows[index];
    if (one.is_disturbed || disturbed_less_quiet_.contains(flows[index]))
      disturbed_less_quiet_[flows[index]] += one.is_disturbed ? 1 : -1;
    if (!one.fault) shortfalls_.erase(flows[index]);
    // It is slow and not broken, and so is judged by its figure.
    if (const auto fault = one.fell_short ? std::exchange(one.fault, {}) : std::nullopt;
        fault && !speed_)
      shortfalls_.emplace(flows[index], *fault);
    if (!speed_) {
      add_first_run(flows[index], one, cut_short);
    } else if (!cut_short || !one.fault) {
      add_rerun(flows[index], one);
    }
  }
  if (speed_) return;
  if (keeps_results_) {
    kept[flows.front()] = std::move(report.total);
    return;
  }
  result::Result& part = report.total.result;
  merge(round_, part, declared_, result::Timing::at_once);
  // The values that the flows probed, but for those that differ by host.
  total_.parameters.update(options::replace_local(description_, part.parameters));
  result::add_unlike_warnings(total_, part.warnings);
  total_.details.gpus.merge(part.details.gpus);
}

void Tally::add_unstarted(Flow flow, Fault fault) {
  if (speed_) return add_rerun(flow, {.fault = std::move(fault)});
  add_fault(flow, std::move(fault));
  first_runs.push_back({flow, true});
}

void Tally::add_missing_report(const std::vector<Flow>& failed) {
  round_is_whole_ = false;
  for (const Flow flow : failed) {
    speed_ ? speed_->add_rerun(flow, {}) : first_runs.push_back({flow, true});
  }
}

std::optional<double> Tally::cost_of(const agent::FlowReport& report) const {
  if (report.fault || !report.figure) return {};
  const double value = report.judged_figure.value_or(*report.figure);
  return flow_figure(declared_).better == Better::more ? 1 / value : value;
}

void Tally::add_first_run(Flow flow, const agent::FlowReport& report, bool cut_short) {
  round_figures_ += report.figure.value_or(0);
  if (!report.figure && (!report.fault || cut_short)) round_is_whole_ = false;
  if (report.fault && cut_short) return;
  if (report.fault && !keeps_results_) add_fault(flow, *report.fault);
  for (size_t index = 0; index < expectations_.size() && !report.fault; ++index) {
    const auto [value, lacks_samples] = index < report.asked.size()
                                            ? report.asked[index]
                                            : std::pair(std::optional<double>(), false);
    if (report.is_loopback && expectations_[index].needs_link()) continue;
    expectations_[index].count({flow.from, flow.to, value}, lacks_samples, report.is_disturbed,
                               total_.details.expectations[index]);
  }
  first_runs.push_back(
      {flow, report.fault.has_value(), cost_of(report).value_or(0), report.figure.value_or(0)});
}

void Tally::add_rerun(Flow flow, const agent::FlowReport& report) {
  ++reruns_;
  if (speed_) speed_->add_rerun(flow, cost_of(report));
  if (!report.fault) return;
  Fault fault = *report.fault;
  fault.message += ", when the flow was run again";
  add_fault(flow, std::move(fault));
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
  if (speed_) return;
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
  ++rounds_;
}

const judge::SpeedJudge& Tally::begin_reruns(const judge::Layout& layout, double slow_factor) {
  if (!speed_) speed_.emplace(first_runs, layout, slow_factor);
  return *speed_;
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

result::Result Tally::take_total() {
  for (const auto& [flow, fault] : shortfalls_) add_fault(flow, fault);
  drop_rates(total_, declared_);
  for (const Metric* metric : declared_.metrics) {
    if (metric->merge == Merge::rate && whole_rounds_.has(*metric) && whole_rounds_.elapsed_ns > 0)
      total_.set(*metric, whole_rounds_.number(*metric));
  }
  warn_about_rates();
  total_.set(result::kRounds, rounds_);
  total_.set(result::kFlows, first_runs.size());
  total_.set(result::kFailedFlows, std::ranges::count_if(first_runs, &judge::Observation::failed));
  total_.set(result::kSkippedFlows, skipped);
  total_.set(result::kRepeatedFlows, reruns_);
  if (widest_start_ > 0ns) total_.set(result::kStartSpreadNs, nanoseconds(widest_start_));
  return std::move(total_);
}

}  // namespace rdmascope
