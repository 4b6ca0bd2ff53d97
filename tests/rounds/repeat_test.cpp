#include <gtest/gtest.h>

#include <thread>

#include "rounds/runner.h"

namespace rdmascope {
namespace {

constexpr Duration kShortestTimeout = 10ms;

struct Repeated {
  bool went_on = false;
  std::vector<uint64_t> repetitions;
};

/// Two points, three times over, each lasting the timeout and ending as `outcome` does.
Repeated repeat_with(const RunResult& outcome) {
  const std::vector<Json> points(2, Json{{"timeout_ns", nanoseconds(kShortestTimeout)}});
  const auto measure = [&](const Json& /*point*/, uint64_t /*repetition*/) {
    std::this_thread::sleep_for(kShortestTimeout);
    return outcome;
  };
  Repeated repeated;
  repeated.went_on = repeat_points(points, 3, measure, [&](const RunResult& ended) {
    repeated.repetitions.push_back(ended.result.repetition);
  });
  return repeated;
}

TEST(Repeat, GoesOnWhileSomethingIsMeasured) {
  const auto repeated =
      repeat_with({.result = {.status = result::Status::failed, .elapsed_ns = 1}});
  EXPECT_TRUE(repeated.went_on);
  EXPECT_EQ(repeated.repetitions, (std::vector<uint64_t>{0, 0, 1, 1, 2, 2}));
}

TEST(Repeat, StopsAfterAWholeRepetitionOnceNothingWasMeasuredForTheTimeout) {
  const auto repeated = repeat_with({.result = {.status = result::Status::failed}});
  EXPECT_TRUE(repeated.went_on);
  EXPECT_EQ(repeated.repetitions, (std::vector<uint64_t>{0, 0}));
}

TEST(Repeat, KeepsThePointThatEndsTheJob) {
  const auto repeated = repeat_with({.ends_job = true});
  EXPECT_FALSE(repeated.went_on);
  EXPECT_EQ(repeated.repetitions.size(), 1U);
}

}  // namespace
}  // namespace rdmascope
