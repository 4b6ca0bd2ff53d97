#include "mesh/result_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "diagnosis/suspicions.h"
#include "mesh/findings.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/metrics.h"
#include "mesh/rail_facts.h"
#include "mesh/screen.h"
#include "mesh/total_wire.h"
#include "mesh/totals.h"

namespace rdmascope::mesh {

ResultBuilder::ResultBuilder(const Membership& membership, const Rails& rails,
                             const Benchmark& benchmark, const MeshOptions& options,
                             const Json& parameters, const std::vector<FlowBound>& bounds)
    : membership_(membership),
      rails_(rails),
      layout_(layout_of(membership, rails)),
      declared_(*benchmark.declared),
      description_(benchmark.describe()),
      higher_is_better_(flow_figure(declared_).better == result::Better::more),
      options_(options),
      total_{.benchmark = std::string(kResultName), .parameters = {{"benchmark", benchmark.name}}} {
  total_.parameters.update(options::to_json(options));
  total_.parameters.update(parameters);
  for (const FlowBound& bound : bounds) tallies_.emplace_back(bound);
}

std::vector<Flow> ResultBuilder::add_report(const std::vector<Flow>& flows, const Json& report,
                                            bool cut_short) {
  result::Result part = total_from_wire(report.at("total"));
  std::vector<FlowReport> reports;
  while (reports.size() < flows.size())
    reports.push_back(FlowReport::from_wire(report.at("flows").at(reports.size())));
  std::vector<Flow> failed;
  for (size_t index = 0; index < flows.size(); ++index) {
    if (reports[index].fault) failed.push_back(flows[index]);
    if (judge_) {
      add_later_look(flows[index], reports[index], cut_short);
    } else {
      add_first_run(flows[index], reports[index], cut_short);
    }
  }
  if (judge_) return failed;
  // The values that the flows probed, but for those that differ by host.
  total_.parameters.update(options::replace_local(description_, part.parameters));
  add_concurrent(round_, std::move(part), declared_);
  return failed;
}

void ResultBuilder::add_unstarted(Flow flow, Fault fault) {
  if (judge_) return add_later_look(flow, {.fault = std::move(fault)}, false);
  add_fault(flow, std::move(fault));
  observations_.push_back({flow, true});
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
  if (!judge_) judge_.emplace(observations_, layout_, options_.slow_factor);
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
    const std::string port = member.host + "/" + device;
    if (!counters.at("moved").empty()) total_.counters[port] = counters["moved"];
    for (const std::string warning : counters.at("warnings")) port_warnings_.add(warning, port);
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
  // A lost member explains its own failures. What a port did before it died speaks for nobody.
  std::vector<Observation> judged = observations_;
  std::erase_if(judged, [&](const Observation& seen) {
    const auto [from, to] = seen.flow;
    return seen.failed ? membership_.member_of(from).absence || membership_.member_of(to).absence
                       : rails_.has_died(from) || rails_.has_died(to);
  });
  std::vector<Culprit> culprits = find_broken(judged, layout_);
  const SpeedVerdict speed = options_.pattern == Pattern::screen
                                 ? judge_screen(observations_, layout_, options_.slow_factor)
                                 : begin_later_looks().verdict();
  culprits.insert(culprits.end(), speed.culprits.begin(), speed.culprits.end());
  record_findings(membership_, rails_, culprits, total_);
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
                                              {"device", membership_.offer_of(index).device()},
                                              {"address", membership_.address_of(index)}});
    if (member.rank) entry["rank"] = *member.rank;
  }
  for (size_t rail = 0; rail < rails_.rails.size(); ++rail) {
    for (const uint32_t endpoint : rails_.rails[rail]) endpoints[endpoint]["rail"] = rail;
  }
  return endpoints;
}

void ResultBuilder::add_warnings_of_members() {
  for (uint32_t index = 0; index < membership_.endpoints.size(); ++index) {
    result::Result about_host;
    diagnosis::warn_about_host(membership_.member_of(index).facts,
                               membership_.endpoints[index].facts, about_host);
    for (const std::string& warning : about_host.warnings) warn_once(total_, warning);
  }
  for (const Member& member : membership_.members) {
    for (const std::string& warning : member.warnings) port_warnings_.add(warning, member.title());
  }
  for (const std::string& warning : port_warnings_.lines()) total_.warn(warning);
}

Json ResultBuilder::describe_matrix() {
  // A screen of few endpoints runs a flow more than once.
  std::vector<Observation> first_runs = observations_;
  std::ranges::stable_sort(first_runs, {}, &Observation::flow);
  const auto is_same_flow = [](const auto& one, const auto& other) {
    return one.flow == other.flow;
  };
  first_runs.erase(std::unique(first_runs.begin(), first_runs.end(), is_same_flow),
                   first_runs.end());
  Json cells = Json::array();
  for (const auto& [flow, failed, cost, figure] : first_runs) {
    if (failed || figure > 0) cells.push_back({flow.from, flow.to, failed ? Json() : Json(figure)});
  }
  if (const size_t unknown = first_runs.size() - cells.size(); unknown > 0) {
    total_.warn(fmt::format("{} measured no {}, so neither the matrix nor the verdict has them",
                            format_count(unknown, "flow"), declared_.matrix_figure()));
  }
  return {{"figure", declared_.matrix_figure()},
          {"higher_is_better", higher_is_better_},
          {"cells", std::move(cells)}};
}

result::Result ResultBuilder::conclude() {
  total_.details["endpoints"] = describe_endpoints();
  total_.details["rails"] = Json::array();
  for (const std::vector<uint32_t>& rail : rails_.rails)
    total_.details["rails"].push_back({{"name", name_of_rail(membership_, rail)}});
  total_.details["matrix"] = describe_matrix();
  for (const BoundTally& tally : tallies_)
    total_.details["expectations"].push_back(tally.to_json());
  add_findings();
  add_warnings_of_members();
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
