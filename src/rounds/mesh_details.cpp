#include "rounds/mesh_details.h"

#include "stats/inference.h"

namespace rdmascope {
namespace {

void add_endpoints(const Membership& membership, const Rails& rails, result::Details& details) {
  for (uint32_t index = 0; index < membership.endpoints.size(); ++index) {
    const Member& member = membership.member_of(index);
    details.endpoints.push_back({membership.endpoints[index].name, member.facts.name,
                                 membership.offer_of(index).port, membership.address_of(index),
                                 member.rank});
    if (const PortOffer& port = membership.offer_of(index);
        port.fabric == verbs::Fabric::roce && !port.port.empty())
      details.endpoints.back().gid_index = port.gid_index;
  }
  for (const std::vector<uint32_t>& rail : rails.rails) {
    for (const uint32_t endpoint : rail) details.endpoints[endpoint].rail = details.rails.size();
    details.rails.push_back({membership.name_of_rail(rail)});
  }
}

void add_leaves(const Tally& tally, result::Details& details) {
  const judge::Layout& layout = tally.evidence.layout;
  std::vector<double> best_rate(layout.endpoints());
  for (const judge::Observation& run : tally.evidence.runs) {
    if (!run.is_plain() || run.cost <= 0) continue;
    for (const uint32_t end : {run.flow.from, run.flow.to})
      best_rate[end] = std::max(best_rate[end], 1 / run.cost);
  }
  std::map<uint32_t, std::vector<uint32_t>> leaves;
  for (uint32_t endpoint = 0; endpoint < layout.endpoints(); ++endpoint)
    leaves[layout.map.leaf_of(endpoint)].push_back(endpoint);
  std::map<uint32_t, uint32_t> pods;
  for (const auto& [number, endpoints] : leaves) {
    result::MeshLeaf leaf{layout.map.names_of(number), 0, endpoints.size()};
    if (!details.endpoints[number].rail ||
        (leaf.names.empty() && layout.map.leaves_on_rail_of(number) < 2))
      continue;
    leaf.pod = pods.emplace(layout.map.pod_of(number), pods.size()).first->second;
    double offered = 0;
    for (const uint32_t endpoint : endpoints) {
      details.endpoints[endpoint].leaf = details.leaves.size();
      offered += best_rate[endpoint];
    }
    if (const auto found = tally.judgement.capacities.find(number);
        found != tally.judgement.capacities.end()) {
      const auto [out, in] = found->second;
      if (out > 0) leaf.out_bytes_per_second = out;
      if (in > 0) leaf.in_bytes_per_second = in;
      if (std::min(out, in) > 0) leaf.oversubscription = offered / std::min(out, in);
    }
    details.leaves.push_back(std::move(leaf));
  }
}

void add_runs(std::vector<judge::Observation> runs, const result::Declaration& declared,
              result::Result& total) {
  // A screen of few endpoints runs a flow more than once, with other labels.
  std::set<Flow> in_matrix;
  std::erase_if(runs, [&](const judge::Observation& run) {
    if (run.purpose == result::Purpose::first && in_matrix.insert(run.flow).second) return false;
    total.details.later_runs.push_back(
        {run.flow.from, run.flow.to, run.label, run.round, run.purpose});
    if (!run.failed && run.figure > 0) total.details.later_runs.back().figure = run.figure;
    return true;
  });
  std::ranges::sort(runs, {}, &judge::Observation::flow);
  result::Matrix matrix{declared.matrix_figure(), flow_figure(declared).better == Better::more};
  std::vector<uint32_t> labels;
  for (const judge::Observation& run : runs) {
    if (!run.failed && run.figure <= 0) continue;
    matrix.cells.emplace_back(run.flow.from, run.flow.to,
                              run.failed ? std::nullopt : std::optional(run.figure));
    labels.push_back(run.label);
  }
  if (!labels.empty() && labels.front() != 0) matrix.flow_labels = std::move(labels);
  if (const size_t unknown = runs.size() - matrix.cells.size(); unknown > 0) {
    total.warn(fmt::format("{} measured no {}, so neither the matrix nor the verdict has them",
                           format_count(unknown, "flow"), matrix.figure));
  }
  total.details.matrix = std::move(matrix);
}

}  // namespace

void describe_mesh(const Membership& membership, const Rails& rails, const Tally& tally,
                   const result::Declaration& declared, result::Result& total) {
  add_endpoints(membership, rails, total.details);
  add_leaves(tally, total.details);
  add_runs(tally.evidence.runs, declared, total);
}

}  // namespace rdmascope
