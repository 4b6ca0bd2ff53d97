#include "stats/recorder.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

namespace rdmascope::stats {
namespace {

Recorder recorder_of(const std::vector<uint64_t>& values) {
  Recorder recorder;
  for (const uint64_t value : values) recorder.add(value);
  return recorder;
}

std::vector<uint64_t> any_times() {
  auto times = *rc::gen::nonEmpty<std::vector<uint64_t>>();
  for (uint64_t& time : times) time >>= 16 + time % 48;
  return times;
}

RC_GTEST_PROP(Buckets, EachValueLiesInItsOwn, (uint64_t bits, uint8_t shift)) {
  const uint64_t value = bits >> shift % 64;
  const uint64_t low = bucket_low(bucket_of(value));
  RC_ASSERT(bucket_of(value) < kBucketCount);
  RC_ASSERT(low <= value);
  RC_ASSERT(value - low < bucket_width(low));
}

RC_GTEST_PROP(Recorder, PercentilesAreWithinFourThousandths, ()) {
  std::vector<uint64_t> times = any_times();
  const Distribution samples = recorder_of(times).distribution();
  std::ranges::sort(times);
  for (const size_t thousandths : {500U, 900U, 990U, 999U}) {
    const auto exact = static_cast<double>(times[(times.size() * thousandths + 999) / 1000 - 1]);
    const auto given =
        static_cast<double>(samples.percentile(static_cast<double>(thousandths) / 10));
    RC_ASSERT(std::abs(given - exact) <= exact * 0.004);
  }
}

RC_GTEST_PROP(Distribution, MergingIsRecordingTogether, ()) {
  std::vector<uint64_t> first = any_times();
  const std::vector<uint64_t> second = any_times();
  Distribution merged = recorder_of(first).distribution();
  merged.merge(recorder_of(second).distribution());
  Recorder together = recorder_of(first);
  together.merge(recorder_of(second));
  first.insert(first.end(), second.begin(), second.end());
  const Distribution whole = recorder_of(first).distribution();
  RC_ASSERT(merged.buckets == whole.buckets);
  RC_ASSERT(together.distribution().buckets == whole.buckets);
  RC_ASSERT(merged.mean() == whole.mean());
  RC_ASSERT(std::abs(merged.standard_deviation() - whole.standard_deviation()) <=
            whole.standard_deviation() * 1e-6);
}

TEST(Recorder, KnownSamples) {
  const Distribution samples = recorder_of({2, 4, 4, 4, 5, 5, 7, 9}).distribution();
  EXPECT_EQ(samples.count, 8U);
  EXPECT_EQ(samples.mean(), 5);
  EXPECT_NEAR(samples.standard_deviation(), std::sqrt(32.0 / 7), 1e-12);
  EXPECT_EQ(samples.percentile(50), 4U);
  EXPECT_EQ(samples.percentile(99), 9U);
}

TEST(Recorder, OneSampleInAThousandIsBeyondTheLastPercentile) {
  std::vector<uint64_t> times(999, 100);
  times.push_back(1'000'000);
  EXPECT_EQ(recorder_of(times).distribution().percentile(99.9), 100U);
}

TEST(Recorder, LargeTimesKeepASmallDeviation) {
  constexpr uint64_t kHour = 3'600'000'000'000;
  EXPECT_DOUBLE_EQ(recorder_of({kHour - 1, kHour, kHour + 1}).distribution().standard_deviation(),
                   1);
}

TEST(Recorder, FailuresAreNoSamplesAndTheSpanCoversAll) {
  Recorder recorder;
  recorder.record(150, 400);
  recorder.record(100, 200);
  recorder.fail();
  EXPECT_EQ(recorder.distribution().count, 2U);
  EXPECT_EQ(recorder.failed(), 1U);
  EXPECT_EQ(recorder.span(), 300U);
}

}  // namespace
}  // namespace rdmascope::stats
