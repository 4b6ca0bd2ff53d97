#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "compat/perftest/peer.h"
#include "compat/perftest/text.h"
#include "datapath/simulated_link.h"

namespace rdmascope::compat::perftest {
namespace {

using datapath::any_from;

RC_GTEST_PROP(PerftestFigures, ThePeakIsTheBestOfAllPairsOfAPostAndALaterCompletion, ()) {
  datapath::perftest::Timestamps timestamps{.batch = any_from(1U, 4U)};
  uint64_t time = SimulatedClock::kStart;
  uint64_t completed = 0;
  for (int step = any_from(1, 60);
       step > 0 || completed < timestamps.posts.size() * timestamps.batch; --step) {
    time += any_from<uint64_t>(1, 5000);
    const uint64_t in_flight = timestamps.posts.size() * timestamps.batch - completed;
    if (in_flight > 0 && (step <= 0 || any_from(0, 1) == 0)) {
      timestamps.polls.push_back({time, completed += any_from<uint64_t>(1, in_flight)});
    } else {
      timestamps.posts.push_back(time);
    }
  }
  double best = 0;
  for (const auto& [polled, so_far] : timestamps.polls) {
    for (uint64_t post = 0; post * timestamps.batch < so_far; ++post)
      best = std::max(
          best, per_second(so_far - post * timestamps.batch, polled - timestamps.posts[post]));
  }
  RC_ASSERT(std::abs(peak_rate(timestamps) - best) <= 1e-9 * best);
}

TEST(PerftestFigures, TheTwoSlowestSamplesAreDroppedAndTheMaximumIsTheSecondOfThem) {
  std::vector<double> samples(999);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const LatencyFigures figures(samples);
  EXPECT_EQ(figures.min, 1);
  EXPECT_EQ(figures.max, 998);
  EXPECT_EQ(figures.median, 499);
  EXPECT_EQ(figures.mean, 499);
  EXPECT_EQ(figures.p99, 989);
  EXPECT_EQ(figures.p999, 998);
}

TEST(PerftestFigures, DeviationsBelowAMicrosecondAreCutOff) {
  EXPECT_EQ(LatencyFigures({1.1, 2.9, 50, 60}).deviation, 0);
  EXPECT_EQ(LatencyFigures({1, 6, 50, 60}).deviation, 2);
  EXPECT_EQ(LatencyFigures({1, 6, 50, 60}).median, 3.5);
}

Flags in_gigabits() {
  Flags flags;
  flags.reports_gigabits = true;
  return flags;
}

TEST(PerftestFigures, ARowAtAnAdaptersSpeedIsExactToTheSpace) {
  const perftest::Test test(kPrograms.front(), in_gigabits());
  const Report report{65'536, 10'000, 392.5e9 / 8, 391.25e9 / 8 / 65'536};
  EXPECT_EQ(bandwidth_row(test, report, 0).text,
            " 65536      10000            392.50             391.25 \t\t     0.746250\n");
  EXPECT_EQ(bandwidth_row(test, {2, 5000, 1e7, 4e6}, 0).text,
            " 2          5000           0.080000            0.064000            4.000000\n");
}

TEST(PerftestWire, ARowInEitherUnitGivesTheSameFigures) {
  const Report sent{4096, 1000, 3e9, 5e5};
  for (const double unit_bytes : {1e9 / 8, double{kMiB}}) {
    const auto [heard, its_unit] = decode_report(encode_report(sent, unit_bytes));
    EXPECT_EQ(its_unit, unit_bytes);
    EXPECT_DOUBLE_EQ(heard.peak_bytes_per_second, 3e9);
    EXPECT_DOUBLE_EQ(heard.bytes_per_second(), 4096 * 5e5);
  }
}

TEST(PerftestWire, APassiveServerMayDifferInAllButALargerMessage) {
  const Terms server{.size = 65'536, .iterations = 5000};
  EXPECT_EQ(compare_terms(server, {.is_client = true, .size = 8, .seconds = 10}, false).size(), 2U);
  EXPECT_THROW(
      compare_terms(server, {.is_client = true, .size = 65'537, .iterations = 5000}, false), Error);
  EXPECT_THROW(compare_terms(server, {.is_client = true, .size = 8, .iterations = 5000}, true),
               Error);
  EXPECT_TRUE(
      compare_terms(server, {.is_client = true, .size = 65'536, .iterations = 5000}, true).empty());
}

TEST(PerftestWire, From629OnAKeyOverRdmaCmHasEightMoreBytesBeforeItsGid) {
  const Key key{.lid = 7, .qp_number = 9, .address = 0x1122, .gid = {0xfe, 0x80}};
  const std::string old = encode_binary_key(key, {"6.27"});
  ASSERT_EQ(old.size(), 56U);
  for (const char* version : {"6.29", "6.30"}) {
    EXPECT_NO_THROW(require_spoken({version}));
    const std::string item = encode_binary_key(key, {version});
    EXPECT_EQ(item, old.substr(0, 32) + std::string(8, '\0') + old.substr(32));
    EXPECT_EQ(decode_binary_key(item), key);
  }
}

}  // namespace
}  // namespace rdmascope::compat::perftest
