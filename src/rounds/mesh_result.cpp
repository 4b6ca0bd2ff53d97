#include "catalog/naming.h"
#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "judge/findings.h"
#include "result/merge.h"
#include "rounds/mesh_cluster.h"

namespace rdmascope {

// The result of one point of a mesh.
namespace {

Fault too_few_endpoints(size_t endpoints) {
  return {.message = fmt::format("a mesh needs two endpoints, and has {}", endpoints),
          .cause = "there are no more ranks or hosts, or the others take no part",
          .remedy = "start more ranks, or list more hosts"};
}

Fault no_flows() {
  return {
      .message = "no two endpoints can reach each other",
      .cause =
          "their ports are of different link layers, or on networks that do not reach each other",
      .remedy =
          "run rdmascope doctor on one host with another as its PEER, or name other "
          "ports with --device"};
}

/// Warnings from many members. Those that differ only in their numbers make one line.
class LikeWarnings {
 public:
  void add(const std::string& text, const std::string& about) {
    const std::string key = without_numbers(text);
    const auto like = std::ranges::find(kinds_, key, &Kind::key);
    if (like != kinds_.end()) {
      like->names.push_back(about);
    } else if (kinds_.size() < kMostKinds) {
      kinds_.push_back({key, text, {about}});
    }
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> all;
    all.reserve(kinds_.size());
    for (const auto& [key, text, names] : kinds_) {
      all.push_back(names.front() + ": " + text);
      if (names.size() > 1)
        all.back() += ". Likewise " + list_names(std::span(names).subspan(1), 4);
    }
    return all;
  }

 private:
  static constexpr size_t kMostKinds = 20;

  struct Kind {
    std::string key;
    std::string text;  // the first one's
    std::vector<std::string> names;
  };

  std::vector<Kind> kinds_;
};

void describe_endpoints(const Membership& membership, const Rails& rails,
                        result::Details& details) {
  for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
    const Member& member = membership.member_of(index);
    details.endpoints.push_back({membership.endpoints[index].name, member.facts.name,
                                 membership.offer_of(index).port, membership.address_of(index),
                                 member.rank});
  }
  for (const std::vector<uint32_t>& rail : rails.rails) {
    for (const uint32_t endpoint : rail) details.endpoints[endpoint].rail = details.rails.size();
    details.rails.push_back({membership.name_of_rail(rail)});
  }
}

void add_matrix(std::vector<judge::Observation> first_runs, const result::Declaration& declared,
                Result& total) {
  // A screen of few endpoints runs a flow more than once.
  std::ranges::stable_sort(first_runs, {}, &judge::Observation::flow);
  const auto is_same_flow = [](const auto& one, const auto& other) {
    return one.flow == other.flow;
  };
  first_runs.erase(std::unique(first_runs.begin(), first_runs.end(), is_same_flow),
                   first_runs.end());
  result::Matrix matrix{declared.matrix_figure(), flow_figure(declared).better == Better::more};
  for (const auto& [flow, failed, cost, figure] : first_runs) {
    if (failed || figure > 0)
      matrix.cells.emplace_back(flow.from, flow.to, failed ? std::nullopt : std::optional(figure));
  }
  if (const size_t unknown = first_runs.size() - matrix.cells.size(); unknown > 0) {
    total.warn(fmt::format("{} measured no {}, so neither the matrix nor the verdict has them",
                           format_count(unknown, "flow"), matrix.figure));
  }
  total.details.matrix = std::move(matrix);
}

void add_faults_of_flows(const Membership& membership, Tally& tally, Result& total) {
  for (auto& [flow, fault] : tally.faults) {
    fault.message = fmt::format("{} to {}{}: {}", membership.endpoints[flow.from].name,
                                membership.endpoints[flow.to].name,
                                fault.count > 1 ? ", among others" : "", fault.message);
    const bool lacks_only = fault.kind == FaultKind::unsupported && total.steps.empty();
    if (!lacks_only) fault.kind = FaultKind::failed;
    total.add_error(std::move(fault));
  }
}

void add_state_of_members(const Membership& membership,
                          const std::map<uint32_t, agent::EventCounts>& events, Result& total) {
  for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
    Result about_host;
    diagnosis::warn_about_host(membership.facts_of(index), about_host);
    result::add_unlike_warnings(total, about_host.warnings);
  }
  LikeWarnings warnings;
  for (const auto& [member, counts] : events) {
    for (const auto& [device, counted] : counts.by_port) {
      const std::string port = membership.members[member].host + "/" + device;
      if (!counted.first.empty()) total.counters[port] = counted.first;
      for (const std::string& warning : counted.second) warnings.add(warning, port);
    }
  }
  for (const Member& member : membership.members) {
    for (const std::string& warning : member.warnings) warnings.add(warning, member.title());
  }
  for (const std::string& warning : warnings.lines()) total.warn(warning);
}

}  // namespace

RunResult MeshCluster::conclude(Tally& tally) {
  Result total = tally.take_total();
  total.benchmark = result::kMeshName;
  const Json probed = std::exchange(total.parameters, {{"benchmark", job_.benchmark->name}});
  for (const Json& values : {options::to_json(job_.options), point_, probed})
    total.parameters.update(values);
  const size_t endpoints = membership_.endpoints.size();
  total.set(result::kEndpoints, endpoints);
  describe_endpoints(membership_, course_.rails, total.details);
  add_matrix(tally.first_runs, *job_.benchmark->declared, total);
  judge::name_in_mesh(membership_, course_.rails, tally.judgement, total);
  add_faults_of_flows(membership_, tally, total);
  add_state_of_members(membership_, events_, total);

  std::optional<Fault>& failure = tally.failure;
  if (!failure && total.errors.empty() && tally.first_runs.empty())
    failure = endpoints < 2 ? too_few_endpoints(endpoints) : no_flows();
  if (failure) {
    failure->step = "mesh";
    total.add_error(diagnosis::explain(*failure));
  }
  const auto takes_part = [&](const MemberPort& one) { return !agents_[one.member].absence; };
  return {.result = std::move(total),
          .ends_job = interrupt_.is_raised() ||
                      std::ranges::count_if(membership_.endpoints, takes_part) < 2};
}

}  // namespace rdmascope
