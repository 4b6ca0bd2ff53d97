#include <gmock/gmock.h>

#include "judge/simulated_mesh.h"

namespace rdmascope::judge {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

/// The ports that a screen of eight hosts blames, where a flow reaches that share of its ceiling.
std::vector<uint32_t> blamed_with(const std::function<double(const Trial&)>& share_of) {
  const Layout layout = hosts_with_rails(8, 1);
  Evidence evidence{layout, {.slow_factor = 2, .least_share = 0.9}};
  uint32_t round = 0;
  const auto run = [&](const Trials& trials) {
    for (const Trial& trial : trials) {
      evidence.runs.push_back({trial, round, false, 1 / share_of(trial)});
      evidence.runs.back().share = share_of(trial);
    }
    ++round;
  };
  inquire({.evidence = evidence,
           .options = {.pattern = Pattern::screen},
           .rails = rails_of(layout),
           .label = 0,
           .can_experiment = true,
           .can_run = [](Flow) { return true; },
           .run = run,
           .end_first_runs = [] {}});
  const Judgement judgement = judge(evidence);
  EXPECT_EQ(judgement.undecided, 0);
  std::vector<uint32_t> ports;
  ports.reserve(judgement.culprits.size());
  for (const Culprit& culprit : judgement.culprits) ports.push_back(culprit.first);
  return ports;
}

TEST(Ceiling, AClusterThatIsSlowEverywhereFails) {
  EXPECT_THAT(blamed_with([](const Trial&) { return 0.85; }), SizeIs(8));
  EXPECT_THAT(blamed_with([](const Trial&) { return 0.92; }), IsEmpty());
}

TEST(Ceiling, MoreQpsMayReachIt) {
  EXPECT_THAT(
      blamed_with([](const Trial& one) { return one.purpose == Purpose::more_qps ? 0.97 : 0.7; }),
      IsEmpty());
}

TEST(Ceiling, APortIsNotBlamedForItsPartner) {
  EXPECT_THAT(blamed_with([](const Trial& one) {
                if (one.flow.from == 3 || one.flow.to == 3) return 0.88;
                return one.purpose == Purpose::more_qps ? 0.97 : 0.8;
              }),
              ElementsAre(3));
}

}  // namespace
}  // namespace rdmascope::judge
