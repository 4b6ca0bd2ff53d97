#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "judge/judgement.h"
#include "rounds/inquiry.h"
#include "rounds/schedule.h"

namespace rdmascope::judge {

using Blamed = std::vector<std::string>;
/// Of one run of a flow; 0 is a failure.
using CostOf = std::function<double(Flow)>;

inline std::vector<uint32_t> one_endpoint_each(uint32_t hosts) {
  std::vector<uint32_t> host_of(hosts);
  std::iota(host_of.begin(), host_of.end(), 0U);
  return host_of;
}

/// Endpoint e is port e % rails of host e / rails, on the rail of that number.
inline Layout hosts_with_rails(uint32_t hosts, uint32_t rails) {
  Layout layout(one_endpoint_each(hosts * rails));
  for (uint32_t endpoint = 0; endpoint < hosts * rails; ++endpoint) {
    layout.host_of[endpoint] = endpoint / rails;
    layout.rail_of[endpoint] = endpoint % rails;
  }
  layout.map = fabric::Map(layout.rail_of);
  return layout;
}

inline std::vector<std::vector<uint32_t>> rails_of(const Layout& layout) {
  std::vector<std::vector<uint32_t>> rails(std::ranges::max(layout.rail_of) + 1);
  for (uint32_t endpoint = 0; endpoint < layout.endpoints(); ++endpoint)
    rails[layout.rail_of[endpoint]].push_back(endpoint);
  return rails;
}

/// "slow host 3", "slow host 3 as client", "broken link 1-2"
inline std::string text_of(const Culprit& culprit, const std::vector<uint32_t>& host_of) {
  const std::string problem = culprit.symptom == Symptom::failure ? "broken " : "slow ";
  if (culprit.kind == result::Part::rail) return problem + "rail";
  if (culprit.kind == result::Part::uplink) return problem + "uplink";
  if (culprit.kind == result::Part::link) {
    const auto [low, high] = std::minmax(culprit.first, culprit.second);
    return problem + "link " + std::to_string(low) + "-" + std::to_string(high);
  }
  std::string text = problem + (culprit.kind == result::Part::host
                                    ? "host " + std::to_string(host_of[culprit.first])
                                    : "endpoint " + std::to_string(culprit.first));
  if (culprit.way == Culprit::Way::both) return text;
  return text + (culprit.way == Culprit::Way::from ? " as client" : " as server");
}

/// A whole mesh with its reruns. Its flows have labels, and slow each other, only with
/// `in_a_round`.
struct SimulatedMesh {
  SimulatedMesh(Pattern pattern, const std::vector<uint32_t>& host_of, const CostOf& cost_of)
      : SimulatedMesh(pattern, Layout(host_of), cost_of) {}
  SimulatedMesh(Pattern pattern, const Layout& layout, const CostOf& cost_of,
                const Rules& rules = {.slow_factor = 2},
                const std::function<void(std::span<Observation>)>& in_a_round = {}) {
    Evidence evidence{layout, rules};
    const auto run = [&](const Trials& trials) {
      for (const Trial& trial : trials) {
        const double cost = cost_of(trial.flow);
        evidence.runs.push_back({trial, rounds, cost == 0, cost});
      }
      if (in_a_round) in_a_round(std::span(evidence.runs).last(trials.size()));
      ++rounds;
      later_rounds += trials.front().is_later() ? 1 : 0;
    };
    inquire({.evidence = evidence,
             .options = {.pattern = pattern},
             .rails = rails_of(layout),
             .label = in_a_round ? std::nullopt : std::optional(0U),
             .can_run = [](Flow) { return true; },
             .run = run,
             .end_first_runs = [] {}});
    verdict = judge(evidence);
    runs = evidence.runs;
    for (const Culprit& one : verdict.culprits) blamed.push_back(text_of(one, layout.host_of));
    std::ranges::sort(blamed);
  }

  std::vector<Observation> runs;
  Judgement verdict;
  Blamed blamed;  // sorted
  uint32_t rounds = 0;
  uint32_t later_rounds = 0;
};

}  // namespace rdmascope::judge
