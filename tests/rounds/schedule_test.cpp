#include "rounds/schedule.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <functional>
#include <set>

#include "judge/simulated_mesh.h"

namespace rdmascope::judge {
namespace {

std::vector<Flow> flows_of(Pattern pattern, uint32_t endpoints, uint32_t at_once = 16) {
  const PatternRounds schedule(pattern, endpoints, at_once);
  std::vector<Flow> all;
  for (uint32_t round = 0; round < schedule.rounds(); ++round) {
    std::vector<uint32_t> leaving(endpoints);
    std::vector<uint32_t> entering(endpoints);
    for (const Flow flow : schedule.round(round)) {
      EXPECT_NE(flow.from, flow.to);
      EXPECT_LE(++leaving.at(flow.from), at_once);
      EXPECT_LE(++entering.at(flow.to), at_once);
      if (pattern == Pattern::pairs) {
        EXPECT_EQ(leaving[flow.from] + entering[flow.from] + leaving[flow.to] + entering[flow.to],
                  2U);
      }
      all.push_back(flow);
    }
  }
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), all.size());
  return all;
}

Blamed blame(Pattern pattern, const std::vector<uint32_t>& host_of, const CostOf& cost) {
  return SimulatedMesh(pattern, host_of, cost).blamed;
}

std::function<double(Flow)> touching(const std::set<uint32_t>& endpoints, double cost) {
  return [=](Flow flow) {
    return endpoints.contains(flow.from) || endpoints.contains(flow.to) ? cost : 1;
  };
}

const std::vector<uint32_t> kEightHosts = {0, 1, 2, 3, 4, 5, 6, 7};

RC_GTEST_PROP(Patterns, RunEachFlowOnce, ()) {
  const auto endpoints = *rc::gen::inRange(2U, 24U);
  const auto at_once = *rc::gen::inRange(1U, 30U);
  for (const Pattern pattern : {Pattern::all_to_all, Pattern::pairs}) {
    RC_ASSERT(flows_of(pattern, endpoints, at_once).size() == endpoints * (endpoints - 1));
  }
  for (const Pattern pattern : {Pattern::incast, Pattern::fan_out}) {
    const auto flows = flows_of(pattern, endpoints, at_once);
    RC_ASSERT(flows.size() == endpoints - 1);
    for (const Flow flow : flows)
      RC_ASSERT((pattern == Pattern::incast ? flow.to : flow.from) == 0U);
  }
  RC_ASSERT(flows_of(Pattern::ring, endpoints, at_once).size() == endpoints);
}

RC_GTEST_PROP(Culprits, OneBadHostIsNamedThroughNoise, ()) {
  const auto hosts = *rc::gen::inRange(3U, 12U);
  const auto bad = *rc::gen::inRange(1U, hosts);
  const auto pattern =
      *rc::gen::element(Pattern::pairs, Pattern::ring, Pattern::incast, Pattern::fan_out);
  const auto seed = *rc::gen::inRange(0U, 100U);
  const std::vector<uint32_t> host_of = one_endpoint_each(hosts);
  const auto noise = [&](Flow flow) {
    return 1 + (flow.from * 31 + flow.to * 17 + seed) % 10 / 12.0;
  };
  const auto with = [&](double cost) {
    return blame(pattern, host_of,
                 [&](Flow flow) { return noise(flow) * touching({bad}, cost)(flow); });
  };
  RC_ASSERT(with(1).empty());
  RC_ASSERT(with(5) == Blamed{"slow host " + std::to_string(bad)});
  RC_ASSERT(with(0) == Blamed{"broken host " + std::to_string(bad)});
}

TEST(Culprits, TellsALinkFromAHost) {
  for (const Pattern pattern : {Pattern::pairs, Pattern::ring}) {
    EXPECT_EQ(
        blame(pattern, kEightHosts, [](Flow flow) { return flow.from * flow.to == 20 ? 9 : 1; }),
        Blamed{"slow link 4-5"});
  }
}

TEST(Culprits, SparesTheHostBetweenTwoBadOnes) {
  EXPECT_EQ(blame(Pattern::ring, kEightHosts, touching({2, 4}, 9)),
            (Blamed{"slow host 2", "slow host 4"}));
}

TEST(Culprits, NamesAHostThatIsSlowInOneRoleOnly) {
  EXPECT_EQ(blame(Pattern::pairs, kEightHosts, [](Flow flow) { return flow.from == 3 ? 9 : 1; }),
            Blamed{"slow host 3 as client"});
}

TEST(Culprits, TellsOneDeviceFromItsHost) {
  const std::vector<uint32_t> two_each = {0, 0, 1, 1, 2, 2, 3, 3};
  EXPECT_EQ(blame(Pattern::pairs, two_each, touching({5}, 9)), Blamed{"slow endpoint 5"});
  EXPECT_EQ(blame(Pattern::pairs, two_each, touching({4, 5}, 9)), Blamed{"slow host 2"});
}

TEST(Culprits, FastFlowsInsideAHostSetNoStandard) {
  const std::vector<uint32_t> host_of = {0, 0, 0, 0, 1, 1, 1, 1};
  EXPECT_EQ(blame(Pattern::pairs, host_of,
                  [](Flow flow) { return flow.from / 4 == flow.to / 4 ? 1 : 9; }),
            Blamed{});
}

TEST(Culprits, WhereAllFailsOnlyAHubIsBlamed) {
  const auto failure = [](Flow /*flow*/) { return 0; };
  EXPECT_EQ(blame(Pattern::pairs, kEightHosts, failure), Blamed{});
  EXPECT_EQ(blame(Pattern::incast, kEightHosts, failure), Blamed{"broken endpoint 0"});
}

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
      simulation.observations.push_back({{flow}, round, fails(flow), 1});
    }
    simulation.failing_rounds += std::ranges::any_of(flows, fails) ? 1 : 0;
  }
  return simulation;
}

TEST(BrokenEndpoints, ABrokenHostCostsAFewRoundsAndIsStillNamed) {
  const auto touches_it = [](Flow flow) { return flow.from == 17 || flow.to == 17; };
  const Simulation simulation = simulate_pairs(64, touches_it);
  EXPECT_LE(simulation.failing_rounds, 4U);
  const Layout layout(one_endpoint_each(64));
  const auto culprits = judge({layout, {}, simulation.observations}).culprits;
  ASSERT_EQ(culprits.size(), 1U);
  EXPECT_EQ(culprits[0].first, 17U);
  EXPECT_EQ(culprits[0].kind, result::Part::host);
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
}  // namespace rdmascope::judge
