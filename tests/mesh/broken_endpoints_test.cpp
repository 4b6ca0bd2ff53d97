#include "mesh/broken_endpoints.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "mesh/simulated_mesh.h"

namespace rdmascope::mesh {
namespace {

struct Simulation {
  std::vector<Observation> observations;
  uint32_t failing_rounds = 0;
};

template <typename Fails>
Simulation simulate_pairs(uint32_t hosts, Fails fails) {
  const PatternRounds schedule(Pattern::pairs, hosts, 1);
  const std::vector<uint32_t> host_of = one_endpoint_each(hosts);
  BrokenEndpoints broken(host_of);
  Simulation simulation;
  for (uint32_t round = 0; round < schedule.rounds(); ++round, broken.end_round()) {
    std::vector<Flow> flows = schedule.round(round);
    std::erase_if(flows, [&](Flow flow) { return broken.is_bound_to_fail(flow); });
    for (const Flow flow : flows) {
      broken.note(flow, fails(flow));
      simulation.observations.push_back({flow, fails(flow), 1});
    }
    simulation.failing_rounds += std::ranges::any_of(flows, fails) ? 1 : 0;
  }
  return simulation;
}

TEST(BrokenEndpoints, ABrokenHostCostsAFewRoundsAndIsStillNamed) {
  const auto touches_it = [](Flow flow) { return flow.from == 17 || flow.to == 17; };
  const Simulation simulation = simulate_pairs(64, touches_it);
  EXPECT_LE(simulation.failing_rounds, 4U);
  const auto culprits = find_broken(simulation.observations, Layout(one_endpoint_each(64)));
  ASSERT_EQ(culprits.size(), 1U);
  EXPECT_EQ(culprits[0].first, 17U);
  EXPECT_NE(culprits[0].kind, Culprit::Kind::link);
}

TEST(BrokenEndpoints, ABrokenRackCostsNoSoundHostAFlow) {
  const auto count_sound = [](const Simulation& simulation) {
    return std::ranges::count_if(simulation.observations, [](const Observation& seen) {
      return seen.flow.from >= 16 && seen.flow.to >= 16;
    });
  };
  EXPECT_EQ(count_sound(simulate_pairs(64, [](Flow f) { return f.from < 16 || f.to < 16; })),
            count_sound(simulate_pairs(64, [](Flow) { return false; })));
}

TEST(BrokenEndpoints, AFabricWhereNothingWorksIsGivenUp) {
  EXPECT_EQ(simulate_pairs(64, [](Flow) { return true; }).failing_rounds, 3U);
}

}  // namespace
}  // namespace rdmascope::mesh
