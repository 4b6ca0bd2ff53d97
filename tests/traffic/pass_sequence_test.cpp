#include "traffic/pass_sequence.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/units.h"
#include "datapath/loops/bandwidth_worker.h"
#include "flow/joining.h"

namespace rdmascope::traffic {
namespace {

using datapath::encode_index;

using datapath::Mode;

using datapath::Series;

RC_GTEST_PROP(PassSequence, EachConditionGetsExactlyItsMessages, (bool verifies, bool churns)) {
  Options options;
  options.iterations = *rc::gen::inRange<uint64_t>(1, 5000);
  options.qps = *rc::gen::inRange(1U, 6U);
  options.verify = verifies;
  options.churn = churns ? "mr" : "";
  const Config work(options, Mode::bandwidth);
  std::array<uint64_t, kConditions> sent{};
  PassSequence passes(work, work.duration);
  while (const auto pass = passes.next()) {
    const auto heard = decode<Pass>(encode(*pass));
    require_fitting(heard, work);
    for (size_t qp = 0; qp < work.qps; ++qp) {
      RC_ASSERT(!verifies || heard.share(qp, work.qps) <= work.slots);
      sent.at(static_cast<size_t>(heard.condition)) += heard.share(qp, work.qps);
    }
    passes.measured(1);
  }
  RC_ASSERT(sent == (std::array{work.warmup, work.iterations, churns ? work.iterations : 0}));
}

TEST(PassSequence, ChurnAlternatesSoThatDriftCancels) {
  Options options;
  options.churn = "qp";
  options.warmup = 0;
  std::string order;
  PassSequence passes{Config(options, Mode::bandwidth), 1s};
  while (const auto pass = passes.next()) {
    EXPECT_EQ(pass->duration, 250ms);
    order += pass->condition == Condition::quiet ? 'q' : 'c';
    passes.measured(nanoseconds(pass->duration));
  }
  EXPECT_EQ(order, "qccqqccq");
}

TEST(Server, RefusesAPassThatOutrunsItsSlotsOrItsTime) {
  Options options;
  options.verify = true;
  const Config work(options, Mode::bandwidth);
  const auto hear = [&](const Pass& pass) { require_fitting(pass, work); };
  EXPECT_NO_THROW(hear({.messages = work.slots, .duration = 1s}));
  EXPECT_THROW(hear({.messages = work.slots + 1, .duration = 1s}), Error);
  EXPECT_THROW(hear({.messages = 1, .duration = 2s}), Error);
  EXPECT_THROW(hear({.condition = Condition::churn, .messages = 1, .duration = 1s}), Error);
}

TEST(Server, LendsEachQpOnceAndNoOther) {
  ExistingQps qps({nullptr, nullptr}, Side::server);
  const auto request = [&](size_t slot, const std::string& data) {
    cm::Event event{.private_size = static_cast<uint8_t>(data.size())};
    std::ranges::copy(data, event.private_bytes.begin());
    qps.on_event(slot, event);
  };
  request(0, encode_index(1));
  EXPECT_EQ(qps.index_of(0), 1);
  EXPECT_THROW(request(1, encode_index(1)), Error);
  EXPECT_THROW(request(1, encode_index(2)), Error);
  EXPECT_THROW(request(1, ""), Error);
}

TEST(Workload, MemoryDoesNotGrowWithTheIterations) {
  Options options;
  options.verify = true;
  options.iterations = 100'000;
  const uint64_t bytes = Config(options, Mode::stream).needs().memory_bytes;
  options.iterations = 100'000'000'000;
  EXPECT_EQ(Config(options, Mode::stream).needs().memory_bytes, bytes);
  EXPECT_LT(bytes, 40 * kMiB);
}

TEST(Series, KeepsTheCountsOfAnIntervalWhoseEndOverflows) {
  Series series(1, 8);
  series.merge(result::MessageSeries{UINT64_MAX, {2, 5}});
  EXPECT_THAT(series.describe(1).messages, testing::ElementsAre(7));
}

RC_GTEST_PROP(Series, KeepsEveryCountInItsInterval, ()) {
  const auto times = *rc::gen::container<std::vector<uint64_t>>(rc::gen::inRange<uint64_t>(0, 999));
  std::array halves{Series(10, 8), Series(10, 8)};
  for (const uint64_t time : times) halves.at(time < 100 ? 0 : 1).add(time, time, 1);
  halves[0].merge(halves[1]);
  const result::MessageSeries described = halves[0].describe(1000);
  std::vector<uint64_t> expected(7);
  for (const uint64_t time : times) ++expected[time / 160];
  RC_ASSERT(described.interval_ns == 160U);
  RC_ASSERT(described.messages == expected);
}

}  // namespace
}  // namespace rdmascope::traffic
