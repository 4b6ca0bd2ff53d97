#include <gtest/gtest.h>

#include <random>
#include <set>

#include "judge/simulated_mesh.h"

namespace rdmascope::judge {
namespace {

struct SimulatedScreen : SimulatedMesh {
  SimulatedScreen(const Layout& layout, const CostOf& cost_of)
      : SimulatedMesh(Pattern::screen, layout, cost_of, {.coarse_factor = 1.5}) {
    std::set<std::pair<uint32_t, uint32_t>> busy;
    for (const Observation& run : runs) {
      EXPECT_TRUE(busy.emplace(run.round, run.flow.from).second &&
                  busy.emplace(run.round, run.flow.to).second);
      EXPECT_EQ(layout.rail_of[run.flow.from], layout.rail_of[run.flow.to]);
    }
    EXPECT_LE(rounds, kMostScreenRounds);
  }
};

/// Each run's rate is off by a normal share of this size.
CostOf with_noise(double spread, uint32_t seed, const CostOf& cost_of) {
  return [=, random = std::mt19937(seed), noise = std::normal_distribution(1.0, spread)](
             Flow flow) mutable { return cost_of(flow) / std::max(noise(random), 0.05); };
}

void expect_one_in_a_hundred_named(const Layout& layout, uint32_t seed, const std::string& kind) {
  std::mt19937 random(seed);
  std::set<uint32_t> slow;
  while (slow.size() < layout.endpoints() / 100) slow.insert(random() % layout.endpoints());
  const SimulatedScreen screen(layout, with_noise(0.03, seed, [&](Flow flow) {
                                 return slow.contains(flow.from) || slow.contains(flow.to) ? 2 : 1;
                               }));
  Blamed planted;
  for (const uint32_t endpoint : slow)
    planted.push_back("slow " + kind + " " + std::to_string(endpoint));
  std::ranges::sort(planted);
  EXPECT_EQ(screen.blamed, planted) << "seed " << seed;
  EXPECT_EQ(screen.verdict.undecided, 0U) << "seed " << seed;
}

TEST(Screen, NamesTheHundredSlowOnesOfTenThousandAndNoOther) {
  expect_one_in_a_hundred_named(Layout(one_endpoint_each(10'000)), 1, "host");
  expect_one_in_a_hundred_named(hosts_with_rails(1250, 8), 2, "endpoint");
}

TEST(Screen, GivesEachEndpointBothRoles) {
  for (uint32_t hosts = 2; hosts < 20; ++hosts) {
    const SimulatedScreen screen(hosts_with_rails(hosts, 2), [](Flow) { return 1; });
    std::set<uint32_t> clients;
    std::set<uint32_t> servers;
    for (const Observation& run : screen.runs) {
      clients.insert(run.flow.from);
      servers.insert(run.flow.to);
    }
    EXPECT_EQ(clients.size() + servers.size(), 4 * hosts);
    EXPECT_EQ(screen.later_rounds, 0U);
  }
}

void expect_named(const std::vector<bool>& is_slow, uint32_t seed) {
  const SimulatedScreen screen(Layout(one_endpoint_each(static_cast<uint32_t>(is_slow.size()))),
                               with_noise(0.03, seed, [&](Flow flow) {
                                 return is_slow[flow.from] || is_slow[flow.to] ? 3 : 1;
                               }));
  Blamed planted;
  for (size_t host = 0; host < is_slow.size(); ++host) {
    if (is_slow[host]) planted.push_back("slow host " + std::to_string(host));
  }
  std::ranges::sort(planted);
  EXPECT_EQ(screen.blamed, planted)
      << "of " << is_slow.size() << ", in " << screen.rounds << " rounds";
}

TEST(Screen, NamesASlowHalfInEveryOrder) {
  for (const size_t hosts : {8U, 9U, 10U}) {
    std::vector<bool> is_slow(hosts);
    std::fill_n(is_slow.begin(), hosts / 2, true);
    uint32_t seed = 0;
    do {
      expect_named(is_slow, ++seed);
    } while (std::prev_permutation(is_slow.begin(), is_slow.end()));
  }
}

TEST(Screen, NamesTheSlowRacksOfALargeCluster) {
  for (const size_t hosts : {16U, 64U, 1000U}) {
    for (const size_t rack : {size_t{1}, size_t{2}, size_t{4}, hosts / 4, hosts / 2}) {
      std::vector<bool> is_slow(hosts);
      for (size_t host = 0; host < hosts; ++host) is_slow[host] = host / rack % 2 == 1;
      expect_named(is_slow, 1);
      std::shuffle(is_slow.begin(), is_slow.end(), std::mt19937(rack));
      expect_named(is_slow, 2);
    }
  }
}

TEST(Screen, NamesOneBadHostOfAFew) {
  for (uint32_t hosts = 5; hosts < 20; ++hosts) {
    const Layout layout(one_endpoint_each(hosts));
    const auto blamed = [&](const CostOf& cost_of) {
      return SimulatedScreen(layout, with_noise(0.03, hosts, cost_of)).blamed;
    };
    const auto touches = [](Flow flow) { return flow.from == 3 || flow.to == 3; };
    EXPECT_EQ(blamed([&](Flow flow) { return touches(flow) ? 2 : 1; }), Blamed{"slow host 3"})
        << hosts;
    EXPECT_EQ(blamed([&](Flow flow) { return touches(flow) ? 0 : 1; }), Blamed{"broken host 3"})
        << hosts;
    EXPECT_EQ(blamed([](Flow flow) { return flow.to == 3 ? 2 : 1; }),
              Blamed{"slow host 3 as server"})
        << hosts;
  }
}

TEST(Screen, NamesASlowRailAndASlowHostAsOne) {
  const Layout layout = hosts_with_rails(16, 8);
  const auto blamed = [&](const std::function<bool(uint32_t)>& is_slow) {
    return SimulatedScreen(layout, with_noise(0.03, 1,
                                              [&](Flow flow) {
                                                return is_slow(flow.from) || is_slow(flow.to) ? 2
                                                                                              : 1;
                                              }))
        .blamed;
  };
  EXPECT_EQ(blamed([](uint32_t endpoint) { return endpoint % 8 == 5; }), Blamed{"slow rail"});
  EXPECT_EQ(blamed([](uint32_t endpoint) { return endpoint / 8 == 5; }), Blamed{"slow host 5"});
}

TEST(Screen, NamesAPortFarBeyondHeavyNoise) {
  uint32_t named = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const SimulatedScreen screen(hosts_with_rails(6, 2), with_noise(0.3, seed, [](Flow flow) {
                                   return flow.from == 5 || flow.to == 5 ? 100 : 1;
                                 }));
    named += screen.blamed == Blamed{"slow endpoint 5"} ? 1 : 0;
    if (screen.blamed.empty()) {
      EXPECT_GT(screen.verdict.undecided, 0U) << "seed " << seed;
    }
  }
  EXPECT_GE(named, 90U);
}

TEST(Screen, NoiseAloneGetsSomebodyNamedInUnderOneOfAHundred) {
  constexpr uint32_t kScreens = 400;
  uint32_t with_suspects = 0;
  uint32_t with_blame = 0;
  for (uint32_t seed = 0; seed < kScreens; ++seed) {
    const SimulatedScreen screen(Layout(one_endpoint_each(4 + seed % 29)),
                                 with_noise(0.1 * (2 + seed % 4), seed, [](Flow) { return 1; }));
    with_suspects += screen.later_rounds > 0 ? 1 : 0;
    with_blame += screen.blamed.empty() ? 0 : 1;
  }
  EXPECT_GT(with_suspects, kScreens / 2);
  EXPECT_LT(with_blame, kScreens / 100);
}

}  // namespace
}  // namespace rdmascope::judge
