#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "datapath/loops/worker.h"
#include "stats/inference.h"

namespace rdmascope::stats {
namespace {

constexpr double kTrueMeanNs = 2'000'000;

struct Noise {
  /// Of one observation with the next, and the spread of that part and of an independent one.
  double correlation;
  double spread;
  double independent_spread;
};

struct Ending {
  double mean_ns;
  double precision;
  uint64_t observations;
  int restarts;
};

// As a run does it: it starts over after a warm-up. The times are log-normal, and so skewed.
Ending run_to_precision(const Noise& noise, uint64_t seed, int slow_at_first = 0) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const double variance = std::pow(noise.spread, 2) + std::pow(noise.independent_spread, 2);
  double state = normal(random);
  for (int restarts = 0;; ++restarts) {
    datapath::PrecisionGoal goal(0.01, 1, 1000h);
    uint64_t sum = 0;
    uint64_t count = 0;
    for (; !goal.is_over(); ++count) {
      state = noise.correlation * state +
              std::sqrt(1 - std::pow(noise.correlation, 2)) * normal(random);
      const double factor =
          std::exp(noise.spread * state + noise.independent_spread * normal(random) - variance / 2);
      const auto time = static_cast<uint64_t>(kTrueMeanNs * factor * (slow_at_first-- > 0 ? 3 : 1));
      sum += time;
      goal.add(0, time, 1);
    }
    if (goal.has_found_warm_up()) continue;
    return {static_cast<double>(sum) / static_cast<double>(count), goal.reached().value_or(0),
            count, restarts};
  }
}

TEST(BatchMeans, ItsIntervalHoldsTheTruthNineTimesInTen) {
  constexpr int kRuns = 400;
  for (const Noise& noise : {Noise{0, 0, 0.02}, Noise{0, 0, 0.4}, Noise{0.5, 0.1, 0},
                             Noise{0.9, 0.1, 0.1}, Noise{0.99, 0.05, 0}, Noise{0.98, 0.05, 0.1}}) {
    int held = 0;
    for (int seed = 0; seed < kRuns; ++seed) {
      const Ending ending = run_to_precision(noise, static_cast<uint64_t>(seed));
      EXPECT_LE(ending.precision, 0.01);
      held += std::abs(ending.mean_ns - kTrueMeanNs) <= ending.precision * ending.mean_ns ? 1 : 0;
    }
    EXPECT_GE(held, kRuns * 9 / 10) << "at a correlation of " << noise.correlation;
    RecordProperty(
        std::to_string(noise.correlation) + " " + std::to_string(noise.independent_spread), held);
  }
}

TEST(BatchMeans, AWarmUpIsDroppedAndASteadyRunEndsSoon) {
  for (const int slow : {5, 40, 700}) {
    const Ending ending = run_to_precision({0, 0, 0.3}, 1, slow);
    EXPECT_GE(ending.restarts, 1);
    EXPECT_NEAR(ending.mean_ns, kTrueMeanNs, 0.015 * kTrueMeanNs) << slow;
  }
  EXPECT_EQ(run_to_precision({0, 0, 0.0001}, 1).observations, 16U);
}

TEST(BatchMeans, FewObservationsGiveNoInterval) {
  BatchMeans means(0);
  for (int count = 0; count < 15; ++count) means.add(1000, 1);
  EXPECT_EQ(means.precision(), std::nullopt);
}

TEST(BatchMeans, EveryWorkerMustBeSure) {
  datapath::PrecisionGoal goal(0.01, 2, 1h);
  for (int count = 0; count < 1000; ++count) goal.add(0, 2'000'000, 1);
  EXPECT_FALSE(goal.is_over());
  for (int count = 0; count < 64; ++count) goal.add(1, 2'000'000, 1);
  EXPECT_TRUE(goal.is_over());
}

}  // namespace
}  // namespace rdmascope::stats
