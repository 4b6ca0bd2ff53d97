#include "run/long_run.h"

#include <gmock/gmock.h>
#include <malloc.h>

#include "benchmarks/bandwidth/metrics.h"
#include "datapath/loops/live_counts.h"
#include "result/format.h"
#include "result/timeline.h"

namespace rdmascope {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;

// Each second has trouble, a stall and an outage; one of them is slow.
struct BadNight {
  void run_until(uint64_t end) {
    for (; second < end; ++second) {
      const uint64_t messages = second == 50'000 ? 10 : 1000;
      const auto rate = static_cast<double>(messages);
      timeline.add({second * kSecondNs,
                    kSecondNs,
                    kSecondNs,
                    messages,
                    rate,
                    rate,
                    5,
                    9,
                    100 + second % 7,
                    {{"client", {{"link_downed", 1}}}}});
      gaps.add(
          {{"start_ns", second * kSecondNs}, {"length_ns", second == 70'000 ? 999 : second % 100}});
    }
  }
  result::Result result() const {
    result::Result made;
    made.details["timeline"] = timeline.describe();
    gaps.write_into(made, result::kOutages, result::kLongestOutage);
    gaps.write_into(made, result::kStalls, result::kLongestStall);
    return made;
  }

  uint64_t second = 0;
  result::Timeline timeline;
  result::Gaps gaps;
};

TEST(LongRun, ADayOfIntervalsTakesNoMoreRoomThanItsFirstHours) {
  BadNight night;
  night.run_until(2 * 3600);
  const size_t after_two_hours = mallinfo2().uordblks;
  night.run_until(24 * 3600);
  // Between its fewest rows and its most.
  EXPECT_LT(mallinfo2().uordblks, after_two_hours + 256 * 1024);
  const result::Result day = night.result();
  EXPECT_LT(result::to_text(result::to_json(day)).size(), 400U * 1024);

  const std::vector<result::Interval> rows = result::Timeline::rows_in(day);
  EXPECT_LE(rows.size(), result::Timeline::kMostRows);
  result::Interval whole = rows.front();
  for (const result::Interval& row : std::span(rows).subspan(1)) whole.take_in(row);
  EXPECT_EQ(whole.length_ns, 86'400 * kSecondNs);
  EXPECT_EQ(whole.messages, 86'400'000U - 990);
  EXPECT_NEAR(whole.messages_per_second, (86'400'000.0 - 990) / 86'400, 1e-6);
  EXPECT_EQ(whole.lowest_messages_per_second, 10);
  EXPECT_EQ(whole.max_ns, 106U);
  EXPECT_EQ(whole.counters["client"]["link_downed"], 86'400);
  EXPECT_EQ(day.count(result::kOutages), 86'400U);
  EXPECT_EQ(day.count(result::kLongestOutage), 999U);
}

TEST(LongRun, AttemptsAddUpByTheirTime) {
  namespace bandwidth = benchmarks::bandwidth;
  result::Result total{
      .elapsed_ns = kSecondNs,
      .metrics = {{"messages", 100}, {"messages_per_second", 100.0}, {"client_cpu_ns", 5}},
      .counters = {{"client", {{"link_downed", 1}}}},
      .details = {{"series", 1}, {"client_gpu", 2}}};
  const result::Result later{
      .elapsed_ns = 3 * kSecondNs,
      .metrics = {{"messages", 900}, {"messages_per_second", 300.0}, {"server_cpu_fraction", 0.5}},
      .counters = {{"client", {{"link_downed", 2}}}}};
  add_attempt(total, later, bandwidth::kDeclared);
  EXPECT_EQ(total.elapsed_ns, 4 * kSecondNs);
  EXPECT_EQ(total.metrics, (Json{{"messages", 1000}, {"messages_per_second", 250.0}}));
  EXPECT_EQ(total.counters["client"]["link_downed"], 3);
  EXPECT_EQ(total.details, (Json{{"client_gpu", 2}}));
}

std::vector<uint64_t> stalls_among(const std::vector<uint64_t>& gaps_ms,
                                   const datapath::LiveCounts::Expectation& expectation) {
  datapath::LiveCounts counts(false);
  counts.expect(expectation);
  uint64_t now = 1;
  counts.begin_pass(now);
  for (const uint64_t gap : gaps_ms) counts.count(1, now += gap * 1'000'000);
  datapath::LiveCounts::Reading reading;
  counts.read_into(reading);
  std::vector<uint64_t> lengths;
  lengths.reserve(reading.stalls.size());
  for (const datapath::Stall& stall : reading.stalls)
    lengths.push_back((stall.end - stall.start) / 1'000'000);
  return lengths;
}

TEST(LongRun, AStallIsAGapThatNeitherThePaceNorTheSizeExplains) {
  EXPECT_THAT(stalls_among({1, 1, 40, 1, 300, 1, 200}, {}), testing::ElementsAre(300, 200));
  EXPECT_THAT(stalls_among({500, 480, 700, 4000}, {.first_gap_ns = kSecondNs}),
              testing::ElementsAre(4000));
  EXPECT_THAT(stalls_among({1, 1, 1200, 1000}, {.paced_gap_ns = kSecondNs}),
              testing::ElementsAre(1200));
}

TEST(LongRun, AReadingHasOnlyTheRoundTripsSinceTheLast) {
  datapath::LiveCounts counts(true);
  for (const uint64_t slowest : {900'000U, 3000U}) {
    for (int trip = 0; trip < 9; ++trip) counts.count_round_trip(0, 2000);
    counts.count_round_trip(0, slowest);
    datapath::LiveCounts::Reading reading;
    counts.read_into(reading);
    EXPECT_EQ(reading.messages, 10U);
    EXPECT_NEAR(reading.round_trips.percentile(50), 2000, 8);
    EXPECT_NEAR(reading.round_trips.max, slowest, 0.004 * slowest);
  }
}

}  // namespace
}  // namespace rdmascope
