// perftest's loops against a simulated link, where the true answer is known.

#include <set>

#include "datapath/perftest/bandwidth_loop.h"
#include "datapath/perftest/latency_loop.h"
#include "datapath/simulated_link.h"

namespace rdmascope::datapath {
namespace {

using perftest::BandwidthLoop;
using perftest::LatencyLoop;

struct PerftestClient {
  PerftestClient(WorkloadOptions options, Mode mode, const SimulatedLink::Shape& shape)
      : ends(walking(options, mode)), link(ends, shape) {}

  static Workload walking(WorkloadOptions options, Mode mode) {
    options.is_plain = true;
    Workload work(options, mode, 1);
    work.walked_bytes = 4096;
    work.resize(work.size);
    return work;
  }
  perftest::Loop::Setting setting(Duration timeout = 10s) {
    return {ends.group(Side::client), timeout, false, [] { return false; }, [] {}};
  }

  BothEnds ends;
  SimulatedLink link;
};

RC_GTEST_PROP(PerftestLoops, EveryMessageIsSentOnceAndEveryNthIsSignalled,
              (bool keeps_timestamps)) {
  const uint32_t batch = any_from(0, 1) == 0 ? 1 : any_from(2U, 4U);
  const uint32_t depth = any_from(batch, 20U);
  const uint32_t every = batch > 1 ? batch : any_from(1U, depth);
  const uint64_t messages = any_from<uint64_t>(1, 40) * batch;
  const uint32_t qps = any_from(1U, 3U);
  PerftestClient client(
      {.size = 8, .qps = qps, .depth = depth, .batch = batch, .signal_every = every},
      Mode::bandwidth, {.per_message = 100us});
  const auto measured = BandwidthLoop(client.setting(), {}).measure({{messages}, keeps_timestamps});
  RC_ASSERT(measured.messages == messages * qps);
  RC_ASSERT(measured.timestamps.posts.size() == (keeps_timestamps ? messages * qps / batch : 0));
  RC_ASSERT(std::ranges::is_sorted(measured.timestamps.posts));
  for (uint32_t index = 0; index < qps; ++index) {
    RC_ASSERT(client.ends.sends(index).posted == messages);
    RC_ASSERT(client.ends.sends(index).signalled.size() == (messages + every - 1) / every);
  }
}

TEST(PerftestLoops, SmallMessagesAndAtomicsWalkThroughThePeersPage) {
  for (const Operation op : {Operation::write, Operation::fetch_add}) {
    PerftestClient client({.op = op, .size = 8, .depth = 8, .batch = 1}, Mode::bandwidth, {});
    std::set<uint64_t> places;
    client.ends.device.timing_of = [&](const FakeDevice::Qp&, const ibv_send_wr& request) {
      places.insert(request.wr.rdma.remote_addr);
      return FakeDevice::Timing();
    };
    BandwidthLoop(client.setting(), {}).measure({{200}});
    EXPECT_EQ(places.size(), 64U);
    EXPECT_EQ(*places.begin(), client.ends.qps(Side::server)[0].target.address(0));
    EXPECT_EQ(*places.rbegin() - *places.begin(), 4096U - 64);
  }
}

uint64_t counted_with_pause(Duration from, Duration length) {
  PerftestClient client({.size = 8, .depth = 4, .batch = 1, .signal_every = 1}, Mode::bandwidth,
                        {.per_message = 10ms});
  client.link.clock.set_poll_time(1ms);
  client.link.pause(from, length);
  return BandwidthLoop(client.setting(), {}).measure({{.duration = 4s, .margin = 1s}}).messages;
}

TEST(PerftestLoops, ATimedRunCountsWhatCompletesBetweenItsMargins) {
  EXPECT_NEAR(counted_with_pause(100ms, 700ms), 200, 1);
  EXPECT_NEAR(counted_with_pause(1500ms, 500ms), 150, 1);
  EXPECT_NEAR(counted_with_pause(3100ms, 1h), 200, 1);
}

TEST(PerftestLoops, TrafficThatStopsInsideTheWindowGivesNoFigureUnlessItComesBack) {
  EXPECT_THROW(counted_with_pause(1500ms, 1h), Error);
  EXPECT_NEAR(counted_with_pause(1500ms, 5s), 50, 1);
}

TEST(PerftestLoops, ARateLimitIsKeptFromTheFirstMessage) {
  for (const uint32_t burst : {1, 10}) {
    PerftestClient client({.size = 8, .qps = 2, .batch = 1}, Mode::bandwidth, {});
    const auto measured = BandwidthLoop(client.setting(), {})
                              .measure({.amount = {50}, .rate = 200, .burst_batches = burst});
    EXPECT_NEAR(per_second(measured.messages, measured.elapsed_ns), 200, 1);
  }
}

TEST(PerftestLoops, ARoundTripRunsFromOnePostToTheNext) {
  for (const Operation op : {Operation::read, Operation::send}) {
    PerftestClient client({.op = op, .depth = 1}, Mode::ping_pong, {.delay = 10ms});
    client.link.clock.set_poll_time(50us);
    client.link.reflect();
    LatencyLoop loop(client.setting());
    loop.measure({20}, 0ns);
    ASSERT_EQ(loop.post_times().size(), 20U);
    EXPECT_NEAR(loop.post_times().back() - loop.post_times().front(), 19 * 10e6, 19 * 0.3e6);
    loop.measure({.duration = 4s, .margin = 1s}, 10ms);
    EXPECT_NEAR(loop.counted_in_window(), 100, 3);
  }
}

}  // namespace
}  // namespace rdmascope::datapath
