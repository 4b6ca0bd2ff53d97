#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "judge/simulated_mesh.h"

namespace rdmascope::judge {
namespace {

/// What a seed decides: the hosts that are planted, and the noise on every run of a flow.
class Chance {
 public:
  explicit Chance(uint32_t seed) : random_(seed) {}

  uint32_t between(uint32_t least, uint32_t most) {
    return least + static_cast<uint32_t>(random_() % (most - least + 1));
  }
  std::set<uint32_t> some_of(uint32_t hosts, uint32_t count) {
    std::set<uint32_t> chosen;
    while (chosen.size() < count) chosen.insert(between(0, hosts - 1));
    return chosen;
  }
  double jitter(double spread) { return std::exp(spread * normal_(random_)); }
  /// A run is held up so often, and then takes 2 to 6 times as long.
  double hold_up(double often) { return uniform_(random_) < often ? 2 + 4 * uniform_(random_) : 1; }

 private:
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  std::uniform_real_distribution<double> uniform_;
};

Blamed slow_hosts(const std::set<uint32_t>& hosts, const std::string& role = "") {
  Blamed blamed;
  for (const uint32_t host : hosts) blamed.push_back("slow host " + std::to_string(host) + role);
  std::ranges::sort(blamed);
  return blamed;
}

TEST(SpeedJudge, UpToThreeQuartersOfTheHostsAreNamed) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Chance chance(seed);
    const uint32_t hosts = chance.between(4, 12);
    const auto delayed =
        chance.some_of(hosts, chance.between(1, std::min(hosts - 2, hosts * 3 / 4)));
    const Pattern pattern = seed % 2 == 0 ? Pattern::pairs : Pattern::all_to_all;
    const SimulatedMesh mesh(pattern, one_endpoint_each(hosts), [&](Flow flow) {
      const auto delays = static_cast<double>(delayed.count(flow.from) + delayed.count(flow.to));
      return (1 + 30 * delays) * chance.jitter(0.1);
    });
    ASSERT_EQ(mesh.blamed, slow_hosts(delayed)) << "seed " << seed;
  }
}

TEST(SpeedJudge, ManyHostsThatAreSlowInOneRoleAreNamedInThatRole) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Chance chance(seed);
    const uint32_t hosts = chance.between(4, 12);
    const auto slow = chance.some_of(hosts, chance.between(1, hosts * 3 / 4));
    const bool as_client = seed % 2 == 0;
    const SimulatedMesh mesh(Pattern::pairs, one_endpoint_each(hosts), [&](Flow flow) {
      return (slow.contains(as_client ? flow.from : flow.to) ? 5 : 1) * chance.jitter(0.1);
    });
    ASSERT_EQ(mesh.blamed, slow_hosts(slow, as_client ? " as client" : " as server"))
        << "seed " << seed;
  }
}

TEST(SpeedJudge, OneSlowWayOfOneLinkIsNamed) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Chance chance(seed);
    const uint32_t hosts = chance.between(3, 12);
    const uint32_t client = chance.between(0, hosts - 1);
    const Flow slow{client, (client + chance.between(1, hosts - 1)) % hosts};
    const SimulatedMesh mesh(Pattern::pairs, one_endpoint_each(hosts), [&](Flow flow) {
      return (flow == slow ? 3 : 1) * chance.jitter(0.05);
    });
    ASSERT_EQ(mesh.verdict.culprits.size(), 1U) << "seed " << seed;
    const Culprit& link = mesh.verdict.culprits.front();
    EXPECT_EQ(std::tuple(link.kind, link.way, link.first, link.second),
              std::tuple(result::Part::link, Culprit::Way::from, slow.from, slow.to));
    EXPECT_LE(mesh.later_rounds, 14U);
  }
}

TEST(SpeedJudge, NoiseAloneGetsSomebodyNamedInUnderOneMeshOfAHundred) {
  constexpr uint32_t kMeshes = 1200;
  constexpr std::array kPatterns{Pattern::pairs, Pattern::all_to_all, Pattern::ring,
                                 Pattern::incast};
  uint32_t with_suspects = 0;
  uint32_t with_blame = 0;
  for (uint32_t seed = 0; seed < kMeshes; ++seed) {
    Chance chance(seed);
    const double spread = chance.between(0, 6) / 10.0;
    const double often = chance.between(1, 9) / 10.0;
    const SimulatedMesh mesh(kPatterns.at(seed % 4), one_endpoint_each(chance.between(3, 7)),
                             [&](Flow) { return chance.jitter(spread) * chance.hold_up(often); });
    with_suspects += mesh.later_rounds > 0 ? 1 : 0;
    with_blame += mesh.blamed.empty() ? 0 : 1;
  }
  RecordProperty("with_blame", static_cast<int>(with_blame));
  RecordProperty("with_suspects", static_cast<int>(with_suspects));
  EXPECT_GT(with_suspects, kMeshes / 2);
  EXPECT_LT(with_blame, kMeshes / 100);
}

Rules of_bandwidth() {
  return {.share_links = true, .are_bulk = true, .direction = Direction::to_server};
}

TEST(SpeedJudge, FlowsThatShareAHiddenLinkGetSomebodyNamedInUnderOneMeshOfAHundred) {
  constexpr uint32_t kMeshes = 600;
  uint32_t with_blame = 0;
  for (uint32_t seed = 0; seed < kMeshes; ++seed) {
    Chance chance(seed);
    const uint32_t hosts = chance.between(4, 8);
    // A flow that meets a dead path leaves the link to the others of its round.
    const auto share = [&](std::span<Observation> round) {
      for (Observation& run : round) {
        const bool crosses = (2 * run.flow.from < hosts) != (2 * run.flow.to < hosts);
        run.failed = seed % 4 < 2 && crosses && fabric::hash_of(run.label, seed) % 16 < 7;
      }
      const auto live = static_cast<double>(std::ranges::count(round, false, &Observation::failed));
      for (Observation& run : round)
        run.cost *= run.failed ? 0
                    : live > 1 ? std::max(1.0, 0.85 * live * chance.jitter(0.25))
                               : 1;
    };
    const SimulatedMesh mesh(
        seed % 2 == 0 ? Pattern::pairs : Pattern::screen, Layout(one_endpoint_each(hosts)),
        [&](Flow) { return chance.jitter(0.05); }, of_bandwidth(), share);
    with_blame +=
        std::ranges::count(mesh.verdict.culprits, Symptom::slowness, &Culprit::symptom) > 0 ? 1 : 0;
  }
  EXPECT_LT(with_blame, kMeshes / 100);
}

TEST(SpeedJudge, TwoSlowHostsOfFourLeaveNoRoomForControlsAndAreNamed) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    Chance chance(seed);
    const auto slow = chance.some_of(4, 2);
    const auto cost_of = [&](Flow flow) {
      return (slow.contains(flow.from) || slow.contains(flow.to) ? 1.2 : 1) * chance.jitter(0.01);
    };
    const SimulatedMesh mesh(Pattern::screen, Layout(one_endpoint_each(4)), cost_of, of_bandwidth(),
                             [](std::span<Observation>) {});
    ASSERT_EQ(mesh.blamed, slow_hosts(slow)) << "seed " << seed;
  }
}

TEST(SpeedJudge, AHostFarBeyondHeavyNoiseIsNamedAlone) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    Chance chance(seed);
    const auto slow = chance.some_of(6, 1);
    const SimulatedMesh mesh(Pattern::pairs, one_endpoint_each(6), [&](Flow flow) {
      const bool is_slow = slow.contains(flow.from) || slow.contains(flow.to);
      return (is_slow ? 30 : 1) * chance.jitter(0.2) * chance.hold_up(0.3);
    });
    ASSERT_EQ(mesh.blamed, slow_hosts(slow)) << "seed " << seed;
  }
}

TEST(SpeedJudge, AFlowWithinTheNoiseStaysUndecided) {
  std::map<Flow, uint32_t> runs;
  const SimulatedMesh mesh(Pattern::pairs, one_endpoint_each(4), [&](Flow flow) {
    return flow == Flow{1, 2} || runs[flow]++ > 0 ? 3 : 1;
  });
  EXPECT_EQ(mesh.blamed, Blamed{});
  EXPECT_EQ(mesh.verdict.undecided, 1U);
}

TEST(SpeedJudge, FastPairsMakeNobodyElseSlow) {
  const auto with_fast = [](const std::function<bool(Flow)>& is_fast) {
    return SimulatedMesh(Pattern::pairs, one_endpoint_each(16),
                         [&](Flow flow) { return is_fast(flow) ? 1 : 3; });
  };
  // Two hosts with faster ports, and four hosts to each leaf switch.
  EXPECT_EQ(with_fast([](Flow flow) { return flow.from + flow.to == 1; }).later_rounds, 0U);
  EXPECT_EQ(with_fast([](Flow flow) { return flow.from / 4 == flow.to / 4; }).later_rounds, 0U);
}

TEST(SpeedJudge, ARailAPortAndAHostAreToldApart) {
  const Layout layout = hosts_with_rails(6, 4);
  const auto with_slow = [&](const std::function<bool(uint32_t)>& is_slow) {
    Chance chance(1);
    return SimulatedMesh(Pattern::pairs, layout,
                         [&](Flow flow) {
                           return (is_slow(flow.from) || is_slow(flow.to) ? 3 : 1) *
                                  chance.jitter(0.05);
                         })
        .blamed;
  };
  EXPECT_EQ(with_slow([](uint32_t endpoint) { return endpoint % 4 == 2; }), Blamed{"slow rail"});
  EXPECT_EQ(with_slow([](uint32_t endpoint) { return endpoint == 9; }), Blamed{"slow endpoint 9"});
  EXPECT_EQ(with_slow([](uint32_t endpoint) { return endpoint / 4 == 2; }), Blamed{"slow host 2"});
}

TEST(SpeedJudge, ARailThatIsBuiltSlowerIsNotSlow) {
  Layout layout = hosts_with_rails(6, 2);
  layout.speed_class_of = layout.rail_of;
  const SimulatedMesh mesh(Pattern::pairs, layout, [](Flow flow) { return flow.from % 2 * 3 + 1; });
  EXPECT_EQ(mesh.later_rounds, 0U);
}

TEST(SpeedJudge, ASlowHostOfManyCostsTwoMoreRounds) {
  const SimulatedMesh mesh(Pattern::pairs, one_endpoint_each(32),
                           [](Flow flow) { return flow.from == 7 || flow.to == 7 ? 3 : 1; });
  EXPECT_EQ(mesh.blamed, slow_hosts({7}));
  EXPECT_EQ(mesh.later_rounds, 2U);
}

}  // namespace
}  // namespace rdmascope::judge
