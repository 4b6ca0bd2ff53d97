#include <gmock/gmock.h>

#include <numeric>

#include "datapath/both_ends.h"

namespace rdmascope::datapath {
namespace {

WorkloadOptions any_queues() {
  WorkloadOptions options{.size = 8};
  options.qps = *rc::gen::inRange(1U, 4U);
  options.depth = *rc::gen::inRange(1U, 40U);
  options.batch = *rc::gen::inRange(1U, 50U);
  options.signal_every = *rc::gen::arbitrary<bool>() ? options.batch : *rc::gen::inRange(1U, 50U);
  return options;
}

// The device refuses a post for which it has no slot, so these also hold the slot counting.
RC_GTEST_PROP(BandwidthWorker, SendsExactlyAndSignalsEveryNthAndTheLast, ()) {
  BothEnds ends(any_queues(), Mode::bandwidth);
  const Pass pass{.messages = *rc::gen::inRange<uint64_t>(ends.work.qps, 600)};
  ends.run(pass);
  for (size_t index = 0; index < ends.work.qps; ++index) {
    const uint64_t share = pass.share(index, ends.work.qps);
    std::vector<uint64_t> expected;
    for (uint64_t number = 1; number <= share; ++number) {
      if (number % ends.work.signal_every == 0 || number == share) expected.push_back(number);
    }
    const FakeDevice::Qp& sends = ends.sends(index);
    RC_ASSERT(sends.posted == share);
    RC_ASSERT(sends.signalled == expected);
    RC_ASSERT(std::ranges::max(sends.post_lengths) == std::min<uint64_t>(ends.work.batch, share));
    RC_ASSERT(ends.qps(Side::client)[index].completed == share);
  }
}

TEST(BandwidthWorker, EndsWithAShortBatchWhereTheBatchDoesNotDivide) {
  BothEnds ends({.size = 8, .depth = 16, .batch = 8}, Mode::bandwidth);
  ends.run({.messages = 27});
  EXPECT_THAT(ends.sends().post_lengths, testing::ElementsAre(8, 8, 8, 3));
  EXPECT_THAT(ends.sends().signalled, testing::ElementsAre(8, 16, 24, 27));
}

RC_GTEST_PROP(BandwidthWorker, ATimedPassCountsAllThatItPostedInItsSeries, ()) {
  BothEnds ends(any_queues(), Mode::bandwidth);
  ends.run({.duration = 200us});
  uint64_t posted = 0;
  for (size_t index = 0; index < ends.work.qps; ++index) {
    RC_ASSERT(ends.sends(index).freed == ends.sends(index).posted);
    posted += ends.sends(index).posted;
  }
  const auto& worker = ends.worker<BandwidthWorker>(Side::client);
  const std::vector<uint64_t> series = worker.series().describe(worker.sending().length()).messages;
  RC_ASSERT(ends.total(Side::client, &QpState::completed) == posted);
  RC_ASSERT(std::accumulate(series.begin(), series.end(), uint64_t{0}) == posted);
}

RC_GTEST_PROP(BandwidthWorker, ChecksEveryMessageOfEveryPass, (bool is_bidirectional)) {
  WorkloadOptions options = any_verified_workload();
  options.bidirectional = is_bidirectional;
  BothEnds ends(options, Mode::bandwidth);
  ends.run({.messages = ends.work.iterations});
  ends.run({.messages = ends.work.iterations});
  RC_ASSERT(ends.verified().checked() == ends.work.iterations * (is_bidirectional ? 4 : 2));
  RC_ASSERT(ends.verified().corrupt() == 0U);
}

TEST(BandwidthWorker, FindsOneDamagedMessageInAnyMemory) {
  for (const memory::Source* source : {&memory::kHeap, &FakeDevice::kUntouchableMemory}) {
    for (const Operation operation : {Operation::send, Operation::write, Operation::write_imm,
                                      Operation::read, Operation::fetch_add}) {
      BothEnds ends({.op = operation,
                     .size = 8,
                     .iterations = 20,
                     .verify = true,
                     .memory = {.given_source = source}},
                    Mode::bandwidth);
      ends.plant(FakeDevice::Fate::damaged, 13);
      ends.run({.messages = 20});
      EXPECT_EQ(ends.work.inline_bytes > 0, source->cpu_may_touch && !ends.work.fetches());
      EXPECT_EQ(ends.verified().checked(), 20U);
      EXPECT_EQ(ends.verified().corrupt(), 1U);
      EXPECT_THAT(ends.verified().fault().value_or(Fault()).message,
                  testing::StartsWith("message 12 on QP 0"));
    }
  }
}

TEST(BandwidthWorker, PostsNoMessageBeforeItIsDue) {
  BothEnds ends({.size = 8, .rate = 4000, .batch = 4}, Mode::bandwidth);
  ends.run({.messages = 42});
  const uint64_t start = ends.worker(Side::client).sending().start;
  ASSERT_EQ(ends.sends().post_times.size(), 42U);
  for (size_t number = 0; number < 42; ++number) {
    EXPECT_GE(ends.sends().post_times[number] - start, (number + 1) * 250'000) << number;
  }
}

TEST(BandwidthWorker, CountsALostMessageAsSentButNeitherArrivedNorCorrupt) {
  for (const char* name : {"uc", "ud"}) {
    BothEnds ends({.size = 64, .iterations = 50, .verify = true, .qp_type = transport_named(name)},
                  Mode::bandwidth);
    ends.plant(FakeDevice::Fate::lost, 7);
    ends.run({.messages = 50});
    EXPECT_EQ(ends.total(Side::client, &QpState::completed), 50U);
    EXPECT_EQ(ends.total(Side::server, &QpState::arrived), 49U);
    EXPECT_EQ(ends.verified().corrupt(), 0U);
  }
}

TEST(BandwidthWorker, NamesAFailedRequestAndCountsOnlyThoseBeforeIt) {
  BothEnds ends({.size = 8, .depth = 8, .batch = 1, .signal_every = 1}, Mode::bandwidth);
  ends.plant(FakeDevice::Fate::failed, 21);
  const Fault fault = ends.fault_of({.messages = 100});
  EXPECT_EQ(fault.message, "a WRITE failed");
  EXPECT_EQ(fault.error_number, ETIMEDOUT);
  EXPECT_EQ(ends.total(Side::client, &QpState::completed), 20U);
}

TEST(BandwidthWorker, NamesARefusedPost) {
  BothEnds ends({.size = 8}, Mode::bandwidth);
  ends.plant(FakeDevice::Fate::refused, 300);
  const Fault fault = ends.fault_of({.messages = 1000});
  EXPECT_EQ(fault.call, "ibv_post_send");
  EXPECT_EQ(fault.error_number, ENOMEM);
}

TEST(BandwidthWorker, GivesUpOnACompletionThatNeverComes) {
  BothEnds ends({.size = 8, .batch = 1, .signal_every = 1}, Mode::bandwidth, 20ms);
  ends.plant(FakeDevice::Fate::unanswered, 6);
  EXPECT_EQ(ends.fault_of({.messages = 10}).message, "no completion came for 20.0 ms");
  EXPECT_EQ(ends.total(Side::client, &QpState::completed), 5U);
}

TEST(BandwidthWorker, AnEndlessPassHeedsItsStop) {
  BothEnds ends({.size = 8}, Mode::bandwidth);
  ends.device.fate_of = [&](const FakeDevice::Qp&, uint64_t number) {
    if (number == 1000) ends.stop.request({.message = "enough"});
    return FakeDevice::Fate::delivered;
  };
  EXPECT_EQ(ends.fault_of({}).message, "enough");
}

}  // namespace

}  // namespace rdmascope::datapath
