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
  EXPECT_LE(run_to_precision({0, 0, 0.0001}, 1).observations, 4096U);
}

/// Of a hundred runs to 5%, how many have the true mean in their interval. `time_of` is told how
/// long the run has lasted.
int runs_that_hold(double truth, const std::function<double(std::mt19937&, double)>& time_of) {
  int held = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    double now = std::uniform_real_distribution(0.0, 1e9)(random);
    for (Duration dropped{};;) {
      datapath::PrecisionGoal goal(0.05, 1, 5s - dropped, dropped);
      const double start = now;
      double count = 0;
      for (; !goal.is_over() && now - start < 10e9; ++count) {
        const double time = time_of(random, now);
        now += time;
        goal.add(0, static_cast<uint64_t>(time), 1);
      }
      dropped += Duration(static_cast<int64_t>(now - start));
      if (goal.has_found_warm_up()) continue;
      const double mean = (now - start) / count;
      held += std::abs(mean - truth) <= goal.reached().value_or(1) * mean ? 1 : 0;
      break;
    }
  }
  return held;
}

TEST(BatchMeans, ItsIntervalHoldsOnRareStalls) {
  for (const auto& [usual, stall, share] :
       {std::array{1e6, 20e6, 0.1}, {1e6, 50e6, 0.01}, {1e6, 20e6, 0.003}, {20e3, 4e6, 0.001}}) {
    const auto time_of = [&, usual = usual, stall = stall, share = share](std::mt19937& random,
                                                                          double /*now*/) {
      return usual + (std::bernoulli_distribution(share)(random) ? stall : 0);
    };
    EXPECT_GE(runs_that_hold(usual + share * stall, time_of), 88) << share;
  }
}

TEST(BatchMeans, ItsIntervalHoldsOnALinkThatChanges) {
  for (const auto& [usual, phase] :
       {std::array{1e6, 50e6}, {1e6, 500e6}, {50e3, 20e6}, {50e3, 200e6}}) {
    const auto time_of = [usual = usual, phase = phase](std::mt19937& /*random*/, double now) {
      return std::fmod(now, 2 * phase) < phase ? usual : 2 * usual;
    };
    EXPECT_GE(runs_that_hold(usual * 4 / 3, time_of), 90) << usual << " " << phase;
  }
}

TEST(BatchMeans, FewObservationsGiveNoInterval) {
  BatchMeans means(0);
  for (int count = 0; count < 15; ++count) means.add(1000, 1);
  EXPECT_EQ(means.precision(), std::nullopt);
}

TEST(BatchMeans, EveryWorkerMustBeSure) {
  datapath::PrecisionGoal goal(0.01, 2, 1h);
  for (int count = 0; count < 10'000; ++count) goal.add(0, 2'000'000, 1);
  EXPECT_FALSE(goal.is_over());
  for (int count = 0; count < 10'000; ++count) goal.add(1, 2'000'000, 1);
  EXPECT_TRUE(goal.is_over());
}

}  // namespace
}  // namespace rdmascope::stats
