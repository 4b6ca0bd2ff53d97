#include <gmock/gmock.h>

#include <thread>

#include "datapath/both_ends.h"

namespace rdmascope::datapath {
namespace {

stats::Distribution round_trips_of(const BothEnds& ends) {
  return ends.timings().round_trips[0].distribution();
}

RC_GTEST_PROP(PingWorker, TimesAndChecksEveryRoundTrip, ()) {
  WorkloadOptions options = any_verified_workload();
  options.iterations = *rc::gen::inRange(1, 12);
  BothEnds ends(options, Mode::ping_pong);
  const uint64_t messages = ends.work.iterations;
  ends.run({.messages = messages});
  // On a busy machine an unreliable reply can be late enough to count as lost.
  RC_PRE(ends.timings().round_trips[0].failed() == 0U || !ends.work.may_lose_messages());
  RC_ASSERT(round_trips_of(ends).count == messages);
  RC_ASSERT(ends.verified().checked() == messages * (ends.work.fetches() ? 1 : 2));
  RC_ASSERT(ends.verified().corrupt() == 0U);
}

TEST(PingWorker, CountsAPacedRoundTripFromWhenItWasDue) {
  BothEnds ends({.op = Operation::read, .rate = 1000}, Mode::ping_pong);
  ends.device.fate_of = [](const FakeDevice::Qp&, uint64_t number) {
    if (number == 1) std::this_thread::sleep_for(50ms);
    return FakeDevice::Fate::delivered;
  };
  ends.run({.messages = 20});
  // The last was due 19 ms into the stall.
  EXPECT_EQ(round_trips_of(ends).count, 20U);
  EXPECT_GE(round_trips_of(ends).min, nanoseconds(30ms));
}

TEST(PingWorker, ALostMessageIsAFailureAndNoSample) {
  BothEnds ends({.qp_type = transport_named("ud")}, Mode::ping_pong);
  ends.plant(FakeDevice::Fate::lost, 3);
  ends.run({.messages = 6});
  const uint64_t failed = ends.timings().round_trips[0].failed();
  EXPECT_GE(failed, 1U);
  EXPECT_EQ(round_trips_of(ends).count, 6 - failed);
  EXPECT_EQ(ends.sends().delivered, 5U);
}

TEST(PingWorker, KeepsTheSamplesFromBeforeAFailure) {
  BothEnds ends({}, Mode::ping_pong);
  ends.plant(FakeDevice::Fate::failed, 5);
  EXPECT_EQ(ends.fault_of({.messages = 10}).message, "a SEND failed");
  EXPECT_EQ(round_trips_of(ends).count, 4U);
}

TEST(PingWorker, GivesUpOnAReplyThatNeverComes) {
  BothEnds ends({}, Mode::ping_pong, 20ms);
  ends.plant(FakeDevice::Fate::unanswered, 1);
  EXPECT_EQ(ends.fault_of({.messages = 10}).message, "no reply came for 20.0 ms");
  EXPECT_EQ(round_trips_of(ends).count, 0U);
}

TEST(PingWorker, PollsNoMarkerInMemoryThatTheCpuMayNotTouch) {
  WorkloadOptions options{.op = Operation::write,
                          .verify = true,
                          .memory = {.given_source = &FakeDevice::kUntouchableMemory}};
  EXPECT_THROW(Workload(options, Mode::ping_pong, 1), Error);
  options.op = Operation::write_imm;
  BothEnds ends(options, Mode::ping_pong);
  ends.run({.messages = 5});
  EXPECT_EQ(ends.verified().checked(), 10U);
  EXPECT_EQ(ends.verified().corrupt(), 0U);
}

RC_GTEST_PROP(StreamWorker, TimesEveryPostAndEveryGapBetweenArrivals, ()) {
  WorkloadOptions options = any_verified_workload();
  options.qp_type = {};
  options.op = Operation::write;
  options.srq = false;
  BothEnds ends(options, Mode::stream);
  const uint64_t messages = ends.work.iterations;
  ends.run({.messages = messages});
  RC_ASSERT(ends.timings().post.distribution().count == messages);
  RC_ASSERT(ends.timings(Side::server).arrival_gap.distribution().count == messages - 1);
  RC_ASSERT(ends.verified().checked() == messages);
  RC_ASSERT(ends.verified().corrupt() == 0U);
}

}  // namespace

}  // namespace rdmascope::datapath
