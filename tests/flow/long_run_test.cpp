#include <gmock/gmock.h>
#include <malloc.h>

#include "datapath/loops/live_counts.h"
#include "flow/monitor.h"
#include "result/document.h"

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
                    messages,
                    kSecondNs,
                    rate,
                    rate,
                    5,
                    9,
                    100 + second % 7,
                    {{"client", {{"link_downed", 1}}}}});
      gaps.add(
          {.start_ns = second * kSecondNs, .length_ns = second == 70'000 ? 999 : second % 100});
    }
  }
  result::Result result() const {
    result::Result made;
    made.details.timeline = timeline.timeline();
    made.details.outages = made.details.stalls = gaps.listed;
    return made;
  }

  uint64_t second = 0;
  TimelineWriter timeline;
  Gaps gaps;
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

  const std::vector<result::TimelineRow>& rows = night.timeline.timeline().rows;
  EXPECT_LE(rows.size(), TimelineWriter::kMostRows);
  uint64_t length_ns = 0;
  uint64_t messages = 0;
  uint64_t outages = 0;
  for (result::TimelineRow row : rows) {
    length_ns += row.length_ns;
    messages += row.messages;
    outages += row.counters["client"]["link_downed"];
    const bool is_slow = row.messages % 1000 != 0;
    EXPECT_NEAR(row.messages_per_second.value_or(0), 1e9 * row.messages / row.length_ns, 1e-6);
    EXPECT_EQ(row.lowest_messages_per_second, is_slow ? 10 : 1000);
    EXPECT_EQ(row.max_ns, 106U);
  }
  EXPECT_EQ(length_ns, 86'400 * kSecondNs);
  EXPECT_EQ(messages, 86'400'000U - 990);
  EXPECT_EQ(outages, 86'400U);
  EXPECT_EQ(night.gaps.count, 86'400U);
  EXPECT_EQ(night.gaps.longest_ns(), 999U);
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
