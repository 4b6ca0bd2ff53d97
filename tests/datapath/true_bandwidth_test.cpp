// The figures of `bandwidth` against a simulated link, where the true answer is known.

#include <gmock/gmock.h>

#include "benchmarks/bandwidth.h"
#include "datapath/simulated_link.h"

namespace rdmascope::datapath {
namespace {

constexpr uint64_t kFewTicks = 12 * SimulatedLink::kTick.count();

// As that end tells them, by a clock that is `ahead` of the simulated one.
PassCounts counts_of(BothEnds& ends, Side side, uint64_t ahead = 0) {
  PassCounts counts(ends.work.qps);
  for (const QpState& qp : ends.qps(side)) {
    counts.completed[qp.index] = qp.completed;
    counts.arrived[qp.index] = qp.arrived;
  }
  const Worker& worker = ends.worker(side);
  counts.sending_ns = worker.sending().length();
  counts.receiving_ns = worker.receiving().length();
  if (counts.sending_ns > 0) counts.first_post = worker.sending().start + ahead;
  if (counts.receiving_ns > 0) counts.last_arrival = worker.receiving().end + ahead;
  return decode<PassCounts>(encode(counts));
}

Workload on_iwarp(const WorkloadOptions& options, Mode mode = Mode::bandwidth) {
  Workload work(options, mode, 1);
  work.use_flow_control();
  return work;
}

RC_GTEST_PROP(TrueBandwidth, EachDirectionHasItsOwnWindow, ()) {
  const auto messages = any_from<uint64_t>(1, 40);
  const SimulatedLink::Shape shape{.per_message = any_milliseconds(1, 2),
                                   .per_message_back = any_milliseconds(4, 6)};
  BothEnds ends({.size = 8, .bidirectional = true}, Mode::bandwidth);
  SimulatedLink link(ends, shape);
  for (const Side side : {Side::client, Side::server})
    link.run_from_the_start(side, {.messages = messages});
  Totals totals(1);
  totals.own = counts_of(ends, Side::client);
  totals.peers = counts_of(ends, Side::server);
  const Delivery outward = direction_of(ends.work, totals.own, totals.peers);
  const Delivery inward = direction_of(ends.work, totals.peers, totals.own);
  RC_ASSERT(outward.messages == messages && inward.messages == messages);
  RC_ASSERT(outward.window_ns - messages * nanoseconds(shape.per_message) < kFewTicks);
  RC_ASSERT(inward.window_ns - messages * nanoseconds(shape.per_message_back) < kFewTicks);
  result::Result result;
  benchmarks::bandwidth::warn_about_window(result, ends.work, totals);
  RC_ASSERT(result.warnings.size() == 1U);
}

RC_GTEST_PROP(TrueBandwidth, AnUnreliableRunNeverReadsAboveTheLink, (bool is_receiver_late)) {
  const auto messages = any_from<uint64_t>(1, 12);
  const Duration per_message = any_milliseconds(1, 8);
  BothEnds ends({.size = 8, .qp_type = transport_named("uc"), .qps = any_from(1U, 3U)},
                Mode::bandwidth);
  SimulatedLink link(ends, {.per_message = per_message});
  link.run_from_the_start(Side::client, {.messages = messages});
  if (is_receiver_late) link.clock.stall(SimulatedClock::kStart, 200ms);
  link.run_from_the_start(Side::server, {.messages = messages});

  const auto ahead = static_cast<uint64_t>(any_from<int64_t>(-900, 900) * 1'000'000'000);
  const auto way_there = any_from<uint64_t>(0, 100'000);
  ClockOffset offset;
  offset.narrow(link.clock.time(), link.clock.time() + way_there + ahead,
                link.clock.time() + 100'000);
  PassCounts client = counts_of(ends, Side::client);
  PassCounts server = counts_of(ends, Side::server, ahead);
  time_arrivals(client, server, offset);
  const Delivery outward = direction_of(ends.work, client, server);
  const uint64_t on_the_link = messages * nanoseconds(per_message);
  RC_ASSERT(outward.messages == messages);
  RC_ASSERT(outward.window_ns >= on_the_link);
  RC_ASSERT(is_receiver_late ||
            outward.window_ns < on_the_link + kFewTicks + offset.uncertainty_ns());
}

TEST(TrueBandwidth, MessagesThatQueueOnASlowLinkAreNotLost) {
  BothEnds ends({.size = 8 * kMiB, .qp_type = transport_named("uc")}, Mode::bandwidth);
  SimulatedLink link(ends, {.per_message = 400ms});
  for (const Side side : {Side::client, Side::server})
    link.run_from_the_start(side, {.messages = 3});
  EXPECT_EQ(ends.total(Side::server, &QpState::arrived), 3U);
}

RC_GTEST_PROP(TrueBandwidth, APacedRunSendsWhatFallsDueWhateverTheBatch, ()) {
  const auto rate = any_from<uint64_t>(1, 400);
  const Duration duration = any_milliseconds(1, 100);
  BothEnds ends({.size = 8,
                 .duration = duration,
                 .rate = rate,
                 .qps = any_from(1U, 3U),
                 .batch = any_from(1U, 9U)},
                Mode::bandwidth);
  SimulatedLink link(ends, {.per_message = 10us});
  link.run_from_the_start(Side::client, {.duration = duration});
  RC_ASSERT(ends.total(Side::client, &QpState::completed) ==
            rate * nanoseconds(duration) / nanoseconds(1s));
  RC_ASSERT(ends.worker(Side::client).sending().length() >= nanoseconds(duration));
}

RC_GTEST_PROP(TrueBandwidth, TheSeriesFollowsTheLinkHoweverSeldomCompletionsCome, ()) {
  BothEnds ends({.size = 8, .depth = 128, .batch = any_from(1U, 64U)}, Mode::bandwidth);
  SimulatedLink link(ends, {.per_message = 500us});
  link.run_from_the_start(Side::client, {.messages = any_from<uint64_t>(100, 400)});
  const auto& worker = ends.worker<BandwidthWorker>(Side::client);
  const result::MessageSeries series =
      worker.series().describe(worker.sending().length(), fewest_in_an_interval(ends.work));
  const std::vector<double> counts(series.messages.begin(), series.messages.end());
  const double on_the_link = static_cast<double>(series.interval_ns) / 500'000;
  for (const double count : std::span(counts).first(counts.size() - 1)) {
    RC_ASSERT(std::abs(count - on_the_link) < 0.1 * on_the_link);
  }
}

TEST(TrueBandwidth, TheSeriesShowsAStall) {
  BothEnds ends({.size = 8, .interval = 10ms, .depth = 4, .batch = 1, .signal_every = 1},
                Mode::bandwidth);
  SimulatedLink link(ends, {.per_message = 500us});
  link.pause(30ms, 40ms);
  link.run_from_the_start(Side::client, {.duration = 100ms});
  const auto& worker = ends.worker<BandwidthWorker>(Side::client);
  const std::vector<uint64_t> counts = worker.series().describe(worker.sending().length()).messages;
  EXPECT_THAT(std::vector(counts.begin() + 3, counts.begin() + 7), testing::Each(testing::Le(1U)));
  EXPECT_GE(counts.at(8), 19U);
}

TEST(TrueBandwidth, AFigureAboveTheLineRateIsWarnedOf) {
  result::Result result;
  benchmarks::bandwidth::warn_about_line_rate(result, 98e9, 100e9, false);
  EXPECT_THAT(result.warnings, testing::IsEmpty());
  benchmarks::bandwidth::warn_about_line_rate(result, 104e9, 100e9, true);
  EXPECT_THAT(result.warnings, testing::ElementsAre(testing::HasSubstr("line rate of 100 Gb/s")));
}

RC_GTEST_PROP(FlowControl, TheWindowEndsWhenTheDataHasLanded, (bool is_stream)) {
  const auto messages = any_from<uint64_t>(1, 40);
  BothEnds ends(on_iwarp({.size = 8, .iterations = messages, .qps = any_from(1U, 3U)},
                         is_stream ? Mode::stream : Mode::bandwidth));
  SimulatedLink link(ends, {.per_message = 1ms});
  link.run_from_the_start(Side::client, {.messages = messages});
  RC_ASSERT(ends.worker(Side::client).sending().length() - messages * nanoseconds(1ms) < kFewTicks);
}

// The device fails the test if a message finds no receive.
RC_GTEST_PROP(FlowControl, NoMessageIsSentWithoutAReceive, (bool is_timed, bool is_bidirectional)) {
  WorkloadOptions options = any_verified_workload();
  options.qp_type = {};
  options.op = *rc::gen::element(Operation::send, Operation::write_imm);
  options.srq = *rc::gen::arbitrary<bool>();
  options.verify = !is_timed && *rc::gen::arbitrary<bool>();
  options.bidirectional = is_bidirectional;
  options.iterations = any_from(1U, 30U);
  options.receive_depth = any_from(1U, 20U);
  BothEnds ends(on_iwarp(options));
  for (int pass = 0; pass < 2; ++pass) {
    ends.run(is_timed ? Pass{.duration = 200us} : Pass{.messages = ends.work.iterations});
    RC_ASSERT(ends.total(Side::server, &QpState::arrived) ==
              ends.total(Side::client, &QpState::completed));
    RC_ASSERT(is_timed || ends.total(Side::server, &QpState::arrived) == ends.work.iterations);
  }
  RC_ASSERT(ends.verified().corrupt() == 0U);
}

TEST(FlowControl, APeerThatTakesNoMoreEndsTheRun) {
  BothEnds ends(on_iwarp({.op = Operation::send, .size = 8, .receive_depth = 4}), 50ms);
  SimulatedLink link(ends, {.per_message = 10us});
  EXPECT_THAT([&] { link.run_from_the_start(Side::client, {.messages = 10}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("no credit came")));
  EXPECT_EQ(ends.total(Side::client, &QpState::completed) +
                ends.qps(Side::client)[0].sender->window().in_flight(),
            4U);
}

RC_GTEST_PROP(TrueBandwidth, MessagesThatOvertakeEachOtherAreNotCorrupt, ()) {
  Workload work({.op = Operation::write_imm, .size = 64, .iterations = 20, .verify = true},
                Mode::bandwidth, 1);
  work.transport.is_ordered = false;
  BothEnds ends(work);
  SimulatedLink link(ends, {});
  const auto delays =
      *rc::gen::container<std::vector<uint16_t>>(20, rc::gen::arbitrary<uint16_t>());
  ends.device.timing_of = [&](const FakeDevice::Qp& qp, const ibv_send_wr&) {
    return FakeDevice::Timing{.arrives_at = delays.at(qp.posted - 1)};
  };
  ends.plant(FakeDevice::Fate::damaged, 13);
  for (const Side side : {Side::client, Side::server})
    link.run_from_the_start(side, {.messages = 20});
  RC_ASSERT(ends.verified().checked() == 20U);
  RC_ASSERT(ends.verified().corrupt() == 1U);
  RC_ASSERT(ends.verified().fault().value_or(Fault()).message.starts_with("message 12 "));
}

TEST(Workload, RelaxesOrderingUnlessAMarkerIsPolledOrItIsTurnedOff) {
  const auto is_relaxed = [](const WorkloadOptions& options, Mode mode) {
    return Workload(options, mode, 1).registration.relaxed_ordering;
  };
  EXPECT_TRUE(is_relaxed({}, Mode::bandwidth));
  EXPECT_TRUE(is_relaxed({}, Mode::ping_pong));
  EXPECT_FALSE(is_relaxed({.op = Operation::write}, Mode::ping_pong));
  EXPECT_FALSE(is_relaxed({}, Mode::stream));
  EXPECT_FALSE(is_relaxed({.no_relaxed_ordering = true}, Mode::bandwidth));
  EXPECT_TRUE(is_relaxed({.registration = {.relaxed_ordering = true}}, Mode::stream));
}

}  // namespace
}  // namespace rdmascope::datapath
