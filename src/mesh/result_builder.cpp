#include "mesh/result_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fault_json.h"
#include "base/units.h"
#include "mesh/flow_benchmarks.h"
#include "mesh/metrics.h"
#include "mesh/totals.h"
#include "result/format.h"

namespace rdmascope::mesh {

ResultBuilder::ResultBuilder(const Membership& membership, const Benchmark& benchmark,
                             const MeshOptions& options, const Json& parameters)
    : membership_(membership),
      declared_(*benchmark.declared),
      description_(benchmark.describe()),
      higher_is_better_(flow_figure(declared_).better == result::Better::more),
      options_(options),
      total_{.benchmark = std::string(kResultName), .parameters = {{"benchmark", benchmark.name}}} {
  total_.parameters.update(options::to_json(options));
  total_.parameters.update(parameters);
}

void ResultBuilder::add_report(const std::vector<Flow>& flows, const Json& report, bool cut_short) {
  const result::Result part = result::result_from_json(report.at("total"));
  std::vector<Observation> seen;
  for (const Flow flow : flows) {
    const Json& entry = report.at("flows").at(seen.size());
    const double value = entry.value("figure", 0.0);
    const double cost = higher_is_better_ && value > 0 ? 1 / value : value;
    seen.push_back({flow, entry.contains("fault"), cost, value});
    if (is_rerunning_) {
      add_rerun(seen.back());
    } else if (seen.back().failed && !cut_short) {
      add_fault(flow, fault_from_json(entry["fault"]));
    }
  }
  if (is_rerunning_) return;
  if (cut_short) std::erase_if(seen, [](const Observation& one) { return one.failed; });
  for (const Observation& one : seen) broken_.note(one.flow, one.failed);
  observations_.insert(observations_.end(), seen.begin(), seen.end());
  add_concurrent(round_, part, declared_);

  // The values that the flows probed, but for those that differ by host.
  total_.parameters.update(options::replace_local(description_, part.parameters));
}

std::set<Flow> ResultBuilder::begin_reruns() {
  is_rerunning_ = true;
  std::ranges::sort(observations_, {}, &Observation::flow);
  return find_slow_flows(observations_, membership_.host_of, options_.slow_factor);
}

bool ResultBuilder::has_failed(Flow flow) const {
  const auto first = std::ranges::lower_bound(observations_, flow, {}, &Observation::flow);
  return first != observations_.end() && first->flow == flow && first->failed;
}

void ResultBuilder::add_rerun(const Observation& seen) {
  ++reruns_;
  const auto first = std::ranges::lower_bound(observations_, seen.flow, {}, &Observation::flow);
  if (first == observations_.end() || first->flow != seen.flow || seen.failed) return;
  first->cost = std::min(first->cost, seen.cost);
}

void ResultBuilder::add_unreported(const std::vector<Flow>& flows) {
  if (is_rerunning_) return;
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
  if (is_rerunning_) return;
  add_consecutive(total_, std::exchange(round_, {}), declared_);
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
  const auto culprits = find_culprits(judged, membership_.host_of, options_.slow_factor);
  record_findings(membership_, culprits, total_);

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

result::Result ResultBuilder::conclude() {
  std::ranges::sort(observations_, {}, &Observation::flow);
  Json cells = Json::array();
  for (const Observation& seen : observations_) {
    cells.push_back({seen.flow.from, seen.flow.to, seen.failed ? Json() : Json(seen.figure)});
  }
  total_.details["endpoints"] = describe_endpoints();
  total_.details["matrix"] = {{"figure", declared_.matrix_figure()},
                              {"higher_is_better", higher_is_better_},
                              {"cells", std::move(cells)}};
  add_findings();

  for (const result::Metric* metric : declared_.metrics) {
    if (metric->merge != result::Merge::rate || !total_.has(*metric->rate_of)) continue;
    total_.set(*metric, per_second(total_.count(*metric->rate_of), total_.elapsed_ns));
  }
  total_.set(kEndpoints, membership_.endpoints.size());
  total_.set(kRounds, rounds_);
  total_.set(kFlows, observations_.size());
  total_.set(kFailedFlows, std::ranges::count_if(observations_, &Observation::failed));
  total_.set(kSkippedFlows, skipped_);
  total_.set(kRepeatedFlows, reruns_);
  total_.set(kStartSpreadNs, nanoseconds(widest_start_));
  if (total_.elapsed_ns > 0 && nanoseconds(all_starts_) > total_.elapsed_ns / 10) {
    total_.warn(
        fmt::format("starting the flows took {} of the {} measured, so they overlapped only "
                    "in part and a total rate may be too high; give each flow more work",
                    format_time(nanoseconds(all_starts_)), format_time(total_.elapsed_ns)));
  }
  return std::move(total_);
}

}  // namespace rdmascope::mesh
