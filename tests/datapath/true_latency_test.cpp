// The figures of `latency` against a simulated link, where the true answer is known.

#include <gmock/gmock.h>

#include "benchmarks/latency.h"
#include "datapath/simulated_link.h"

namespace rdmascope::datapath {
namespace {

struct PingRun {
  PingRun(WorkloadOptions options, Duration round_trip)
      : ends(options, Mode::ping_pong, 10s), link(ends, {.delay = round_trip}) {
    link.reflect();
  }

  void run() { link.run_from_the_start(Side::client, {.duration = ends.work.duration}); }
  stats::Distribution trips() const { return ends.timings().round_trips[0].distribution(); }
  std::string warnings() const {
    result::Result result;
    benchmarks::latency::report_backlog(
        result, ends.work.asked.rate, ends.timings().backlog,
        {.samples = trips(), .failed = ends.timings().round_trips[0].failed()});
    return testing::PrintToString(result.warnings);
  }

  BothEnds ends;
  SimulatedLink link;
};

RC_GTEST_PROP(TrueLatency, AStallCountsAgainstAllThatFellDueWhereverItIs, (bool is_own)) {
  const Duration from = any_milliseconds(0, 170);
  const Duration length = any_milliseconds(40, 300);
  PingRun ping({.duration = 200ms, .rate = 500, .qps = any_from(1U, 3U)}, 200us);
  is_own ? ping.link.clock.stall(SimulatedClock::kStart + nanoseconds(from + 1ms), length)
         : ping.link.pause(from, length);
  ping.run();
  // At least ten fell due in the stall's first 22 ms.
  RC_ASSERT(ping.trips().count == 100U);
  RC_ASSERT(ping.trips().percentile(91) >= nanoseconds(length - 24ms));
  RC_ASSERT(ping.trips().max <= nanoseconds(length + 2ms));
  RC_ASSERT(ping.ends.timings().backlog.unsent == 0U);
  RC_ASSERT(ping.warnings().find("backlog") != std::string::npos);
}

RC_GTEST_PROP(TrueLatency, ASlowOrShortRunHasEveryMessageThatFallsDue, ()) {
  const auto rate = any_from<uint64_t>(1, 200);
  const Duration duration = any_milliseconds(1, 100);
  PingRun ping({.duration = duration, .rate = rate}, 200us);
  ping.run();
  RC_ASSERT(ping.trips().count == rate * nanoseconds(duration) / nanoseconds(1s));
  RC_ASSERT(ping.warnings() == "{}");
}

TEST(TrueLatency, OneASecondForASecondIsOneMessage) {
  PingRun ping({.rate = 1}, 200us);
  ping.run();
  EXPECT_EQ(ping.trips().count, 1U);
}

TEST(TrueLatency, TheWaitForALostMessageIsInNoSample) {
  for (const uint64_t lost : {1, 7, 30}) {
    PingRun ping({.duration = 1500ms, .rate = 100, .qp_type = transport_named("ud")}, 2ms);
    ping.ends.plant(FakeDevice::Fate::lost, lost);
    ping.run();
    EXPECT_EQ(ping.ends.timings().round_trips[0].failed(), 1U);
    EXPECT_GE(ping.trips().count, 45U);
    EXPECT_LT(ping.trips().max, nanoseconds(3ms));
    EXPECT_EQ(ping.warnings(), "{}");
  }
}

TEST(TrueLatency, AReplyThatCameWhileThisEndWasStoppedIsNotLost) {
  for (Duration from = 100us; from < 1ms; from += SimulatedLink::kTick) {
    PingRun ping({.duration = 5ms, .qp_type = transport_named("ud")}, 1ms);
    ping.link.clock.stall(SimulatedClock::kStart + nanoseconds(from), 20s);
    ping.run();
    EXPECT_EQ(ping.ends.timings().round_trips[0].failed(), 0U) << from.count();
  }
}

RC_GTEST_PROP(TrueLatency, ARateOutOfReachIsWarnedOfAndEndsInTime, ()) {
  const auto rate = any_from<uint64_t>(210, 2000);
  PingRun ping({.duration = 100ms, .rate = rate}, 5ms);
  ping.run();
  RC_ASSERT(ping.warnings().find("backlog grew") != std::string::npos);
  RC_ASSERT(ping.trips().count + ping.ends.timings().backlog.unsent == rate / 10);
  RC_ASSERT(ping.ends.timings().post_to_reply.distribution().max < nanoseconds(5300us));
  RC_ASSERT(ping.ends.worker(Side::client).sending().length() < nanoseconds(215ms));
}

TEST(TrueLatency, ABacklogOutlastsThePauseBetweenPasses) {
  PingRun ping({.iterations = 20, .rate = 100}, 200us);
  ping.link.pause(95ms, 500ms);
  ping.link.run_from_the_start(Side::client, {.messages = 10});
  const uint64_t earlier = ping.ends.worker(Side::client).sending().length();
  ping.link.clock.advance(1s);
  ping.ends.run_alone(Side::client, {.messages = 10, .earlier_ns = earlier});
  EXPECT_GE(ping.trips().percentile(55), nanoseconds(390ms));
  EXPECT_LE(ping.trips().max, nanoseconds(500ms));
}

TEST(TrueLatency, AnInterruptionDuringAStallSaysWhatIsMissing) {
  PingRun ping({.duration = 1min}, 200us);
  ping.ends.device.fate_of = [&](const FakeDevice::Qp&, uint64_t number) {
    if (number < 5) return FakeDevice::Fate::delivered;
    ping.link.clock.advance(3s);
    ping.ends.stop.request({.message = "interrupted"});
    return FakeDevice::Fate::unanswered;
  };
  EXPECT_THROW(ping.run(), Error);
  EXPECT_THAT(ping.warnings(), testing::HasSubstr("had waited for 3.00 s"));
}

RC_GTEST_PROP(Pace, ThreadsThatTakeTurnsKeepTheRateTogether, ()) {
  const auto threads = any_from(1, 16);
  const auto rate = any_from<uint64_t>(1, 1000);
  const auto seconds = any_from<uint64_t>(1, 5);
  uint64_t due = 0;
  for (int thread = 0; thread < threads; ++thread) {
    const Pace pace(static_cast<double>(rate) / threads, 0, 1 - (thread + 1.0) / threads);
    due += pace.due_by(seconds * nanoseconds(1s));
  }
  RC_ASSERT(due == rate * seconds);
}

}  // namespace
}  // namespace rdmascope::datapath
