#include "mesh/result_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "mesh/findings.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/metrics.h"
#include "mesh/totals.h"
#include "result/format.h"

namespace rdmascope::mesh {

ResultBuilder::ResultBuilder(const Membership& membership, const Benchmark& benchmark,
                             const MeshOptions& options, const Json& parameters,
                             const std::vector<FlowBound>& bounds)
    : membership_(membership),
      declared_(*benchmark.declared),
      description_(benchmark.describe()),
      higher_is_better_(flow_figure(declared_).better == result::Better::more),
      options_(options),
      total_{.benchmark = std::string(kResultName), .parameters = {{"benchmark", benchmark.name}}} {
  total_.parameters.update(options::to_json(options));
  total_.parameters.update(parameters);
  for (const FlowBound& bound : bounds) tallies_.emplace_back(bound);
}

void ResultBuilder::add_report(const std::vector<Flow>& flows, const Json& report, bool cut_short) {
  const result::Result part = result::result_from_json(report.at("total"));
  std::vector<FlowReport> reports;
  while (reports.size() < flows.size())
    reports.push_back(FlowReport::from_wire(report.at("flows").at(reports.size())));
  for (size_t index = 0; index < flows.size(); ++index) {
    if (judge_) {
      add_later_look(flows[index], reports[index], cut_short);
    } else {
      add_first_run(flows[index], reports[index], cut_short);
    }
  }
  if (judge_) return;
  add_concurrent(round_, part, declared_);

  // The values that the flows probed, but for those that differ by host.
  total_.parameters.update(options::replace_local(description_, part.parameters));
}

void ResultBuilder::add_first_run(Flow flow, const FlowReport& report, bool cut_short) {
  if (report.figure) {
    rates_.add_flow(*report.figure);
  } else if (!report.fault || cut_short) {
    rates_.add_unknown_flow();
  }
  if (report.fault && cut_short) return;
  if (report.fault) add_fault(flow, *report.fault);
  for (size_t index = 0; index < tallies_.size() && !report.fault; ++index)
    tallies_[index].add(flow, index < report.asked.size() ? report.asked[index] : std::nullopt);
  broken_.note(flow, report.fault.has_value());
  observations_.push_back({flow, report.fault.has_value(),
                           report.cost(higher_is_better_).value_or(0), report.figure.value_or(0)});
}

const SpeedJudge& ResultBuilder::begin_later_looks() {
  if (!judge_) judge_.emplace(observations_, membership_.host_of, options_.slow_factor);
  return *judge_;
}

void ResultBuilder::add_later_look(Flow flow, const FlowReport& report, bool cut_short) {
  if (!judge_ || (report.fault && cut_short)) return;
  ++reruns_;
  judge_->add_look(flow, report.cost(higher_is_better_));
  if (!report.fault) return;
  Fault fault = *report.fault;
  fault.message += ", when the flow was run again";
  add_fault(flow, std::move(fault));
}

void ResultBuilder::add_unreported(const std::vector<Flow>& flows) {
  if (judge_) return;
  rates_.add_unknown_flow();
  for (const Flow flow : flows) observations_.push_back({flow, true});
}

void ResultBuilder::add_fault(Flow flow, Fault fault) {
  constexpr size_t kMostFlowFaults = 8;
  const auto kind_of = [](const Fault& one) {
    return std::tie(one.kind, one.step, one.side, one.call, one.status);
  };
  for (auto& [first_flow, known] : faults_) {
    if (kind_of(known) != kind_of(fault)) continue;
    ++known.count;
    return;
  }
  fault.count = 1;
  if (faults_.size() < kMostFlowFaults) faults_.emplace_back(flow, std::move(fault));
}

void ResultBuilder::add_counters(const Member& member, const Json& by_device) {
  for (const auto& [device, counters] : by_device.items()) {
    if (!counters.empty()) total_.counters[member.host + "/" + device] = counters;
  }
}

void ResultBuilder::end_round(Duration start_spread) {
  if (judge_) return;
  add_consecutive(total_, round_, declared_);
  rates_.end_round(std::exchange(round_, {}));
  widest_start_ = std::max(widest_start_, start_spread);
  all_starts_ += start_spread;
  ++rounds_;
  broken_.end_round();
}

void ResultBuilder::add_findings() {
  // A lost member explains its own failures.
  std::vector<Observation> judged = observations_;
  std::erase_if(judged, [&](const Observation& seen) {
    return seen.failed && (membership_.member_of(seen.flow.from).absence ||
                           membership_.member_of(seen.flow.to).absence);
  });
  std::vector<Culprit> culprits = find_broken(judged, membership_.host_of);
  const SpeedVerdict speed = begin_later_looks().verdict();
  culprits.insert(culprits.end(), speed.culprits.begin(), speed.culprits.end());
  record_findings(membership_, culprits, total_);
  total_.set(kClearedFlows, speed.cleared);
  total_.set(kUndecidedFlows, speed.undecided);
  if (speed.undecided > 0) {
    total_.warn(fmt::format(
        "{} looked slow, but the runs that were made cannot tell that from noise, so nobody is "
        "named for it; let a mesh run to its end on idle hosts, and give each flow more work",
        format_count(speed.undecided, "flow")));
  }

  for (auto& [flow, fault] : faults_) {
    fault.message = fmt::format("{} to {}{}: {}", membership_.endpoints[flow.from].name,
                                membership_.endpoints[flow.to].name,
                                fault.count > 1 ? ", among others" : "", fault.message);
    const bool lacks_only = fault.kind == FaultKind::unsupported && total_.steps.empty();
    if (!lacks_only) fault.kind = FaultKind::failed;
    total_.add_error(std::move(fault));
  }
}

Json ResultBuilder::describe_endpoints() const {
  Json endpoints = Json::array();
  for (uint32_t index = 0; index < membership_.endpoints.size(); ++index) {
    const Member& member = membership_.member_of(index);
    Json& entry = endpoints.emplace_back(Json{{"name", membership_.endpoints[index].name},
                                              {"host", member.facts["name"]},
                                              {"device", membership_.offer_of(index).device},
                                              {"address", membership_.address(index, index)}});
    if (member.rank) entry["rank"] = *member.rank;
  }
  return endpoints;
}

Json ResultBuilder::describe_matrix() {
  std::ranges::sort(observations_, {}, &Observation::flow);
  Json cells = Json::array();
  for (const auto& [flow, failed, cost, figure] : observations_) {
    if (failed || figure > 0) cells.push_back({flow.from, flow.to, failed ? Json() : Json(figure)});
  }
  if (const size_t unknown = observations_.size() - cells.size(); unknown > 0) {
    total_.warn(fmt::format("{} measured no {}, so neither the matrix nor the verdict has them",
                            format_count(unknown, "flow"), declared_.matrix_figure()));
  }
  return {{"figure", declared_.matrix_figure()},
          {"higher_is_better", higher_is_better_},
          {"cells", std::move(cells)}};
}

result::Result ResultBuilder::conclude() {
  total_.details["endpoints"] = describe_endpoints();
  total_.details["matrix"] = describe_matrix();
  for (const BoundTally& tally : tallies_)
    total_.details["expectations"].push_back(tally.to_json());
  add_findings();
  rates_.publish(total_);
  total_.set(kEndpoints, membership_.endpoints.size());
  total_.set(kRounds, rounds_);
  total_.set(kFlows, observations_.size());
  total_.set(kFailedFlows, std::ranges::count_if(observations_, &Observation::failed));
  total_.set(kSkippedFlows, skipped_);
  total_.set(kRepeatedFlows, reruns_);
  if (widest_start_ > 0ns) total_.set(kStartSpreadNs, nanoseconds(widest_start_));
  if (total_.elapsed_ns > 0 && nanoseconds(all_starts_) > total_.elapsed_ns / 10) {
    total_.warn(
        fmt::format("starting the flows took {} of the {} measured, so they overlapped only "
                    "in part and a total rate may be too high; give each flow more work",
                    format_time(nanoseconds(all_starts_)), format_time(total_.elapsed_ns)));
  }
  return std::move(total_);
}

}  // namespace rdmascope::mesh
