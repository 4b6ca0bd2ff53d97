#include <gtest/gtest.h>

#include <set>

#include "cm/policies.h"
#include "cm/timed_calls.h"

namespace rdmascope::cm {
namespace {

std::set<uint64_t> all_times(SustainedLoad load) {
  std::set<uint64_t> times;
  for (load.shard = 0; load.shard < load.shards; ++load.shard) {
    for (DueTimes due_times(load); const auto due = due_times.due(0); due_times.advance())
      times.insert(*due);
  }
  return times;
}

TEST(DueTimes, ShardsTakeTurnsOnOneEvenGrid) {
  const auto times = all_times({.start = 5, .rate = 1000, .shards = 3, .duration = 1s});
  ASSERT_EQ(times.size(), 1000U);
  uint64_t expected = 5;
  for (const uint64_t time : times) EXPECT_EQ(time, expected += 1'000'000);
}

TEST(DueTimes, PoissonGapsVaryAsMuchAsTheirMean) {
  const auto times =
      all_times({.rate = 20'000, .arrivals = Arrivals::poisson, .shards = 2, .duration = 1s});
  stats::Recorder gaps;
  uint64_t previous = 0;
  for (const uint64_t time : times) gaps.record(std::exchange(previous, time), time);
  EXPECT_NEAR(gaps.distribution().mean(), 50'000, 1500);
  EXPECT_NEAR(gaps.distribution().standard_deviation(), 50'000, 2500);
}

TEST(DueTimes, WhatIsDroppedIsCounted) {
  DueTimes due_times({.rate = 300, .duration = 1s});
  due_times.advance();
  EXPECT_EQ(due_times.drop_rest(), 299U);
  EXPECT_FALSE(due_times.due(0));
}

TEST(QpNumbers, TwoClaimsNeverShareOne) {
  constexpr size_t kEach = 10'000;
  const QpNumbers first(kEach);
  const QpNumbers second(kEach);
  std::set<uint32_t> all;
  for (size_t index = 0; index < kEach; ++index) all.insert({first[index], second[index]});
  EXPECT_EQ(all.size(), 2 * kEach);
  EXPECT_GE(*all.begin(), 1U << 23);
  EXPECT_LT(*all.rbegin(), 0xffffffU);
}

}  // namespace
}  // namespace rdmascope::cm
