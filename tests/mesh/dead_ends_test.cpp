#include "mesh/dead_ends.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "mesh/culprits.h"

namespace rdmascope::mesh {
namespace {

struct Rehearsal {
  std::vector<Observation> observations;
  uint32_t failing_rounds = 0;
};

std::vector<uint32_t> one_endpoint_each(uint32_t hosts) {
  std::vector<uint32_t> host_of(hosts);
  std::iota(host_of.begin(), host_of.end(), 0U);
  return host_of;
}

template <typename Fails>
Rehearsal rehearse_pairs(uint32_t hosts, Fails fails) {
  const Schedule schedule(Pattern::pairs, hosts, 1);
  DeadEnds dead_ends(one_endpoint_each(hosts));
  Rehearsal rehearsal;
  for (uint32_t round = 0; round < schedule.rounds(); ++round, dead_ends.end_round()) {
    std::vector<Flow> flows = schedule.round(round);
    std::erase_if(flows, [&](Flow flow) { return dead_ends.is_hopeless(flow); });
    for (const Flow flow : flows) {
      dead_ends.note(flow, fails(flow));
      rehearsal.observations.push_back({flow, fails(flow), 1});
    }
    rehearsal.failing_rounds += std::ranges::any_of(flows, fails) ? 1 : 0;
  }
  return rehearsal;
}

TEST(DeadEnds, ABrokenHostCostsAFewRoundsAndIsStillNamed) {
  const auto touches_it = [](Flow flow) { return flow.from == 17 || flow.to == 17; };
  const Rehearsal rehearsal = rehearse_pairs(64, touches_it);
  EXPECT_LE(rehearsal.failing_rounds, 4U);
  const auto culprits = find_culprits(rehearsal.observations, one_endpoint_each(64), 2);
  ASSERT_EQ(culprits.size(), 1U);
  EXPECT_EQ(culprits[0].first, 17U);
  EXPECT_NE(culprits[0].kind, Culprit::Kind::link);
}

TEST(DeadEnds, ABrokenRackCostsNoSoundHostAFlow) {
  const auto count_sound = [](const Rehearsal& rehearsal) {
    return std::ranges::count_if(rehearsal.observations, [](const Observation& seen) {
      return seen.flow.from >= 16 && seen.flow.to >= 16;
    });
  };
  EXPECT_EQ(count_sound(rehearse_pairs(64, [](Flow f) { return f.from < 16 || f.to < 16; })),
            count_sound(rehearse_pairs(64, [](Flow) { return false; })));
}

TEST(DeadEnds, AFabricWhereNothingWorksIsGivenUp) {
  EXPECT_EQ(rehearse_pairs(64, [](Flow) { return true; }).failing_rounds, 3U);
}

}  // namespace
}  // namespace rdmascope::mesh
