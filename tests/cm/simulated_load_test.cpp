#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <random>

#include "base/fake_clock.h"
#include "cm/policies.h"

namespace rdmascope::cm {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

/// What happens on the simulated clock. Times count from the load's start.
struct Scene {
  /// The server takes one request at a time, and this long for each.
  Duration service = 1ms;
  Duration stall_at = 1h;
  Duration stall = 0s;
  bool client_stalls = false;  // or else the server does
  Duration interrupt_at = 1h;
  Serial lost = UINT64_MAX;
};

class SimulatedDialer : public Dialer {
 public:
  SimulatedDialer(const Scene& scene, SimulatedClock& clock, Interrupt& interrupt, const Stop& stop)
      : Dialer(2000, 10s, true, stop), scene_(scene), clock_(clock), interrupt_(interrupt) {
    if (scene.client_stalls) clock.stall(at(scene.stall_at), scene.stall);
  }
  size_t phases() const override { return 1; }

 private:
  static uint64_t at(Duration offset) { return SimulatedClock::kStart + nanoseconds(offset); }

  void take_step(size_t slot) override {
    time_first(slot, "create", [] { return 0; });
    begin_step(slot, Step::cm_connect, "connect", [] { return 0; });
    if (serial(slot) == scene_.lost) return;
    busy_until_ = std::max(busy_until_, clock_.time());
    if (!scene_.client_stalls && busy_until_ >= at(scene_.stall_at))
      busy_until_ = std::max(busy_until_, at(scene_.stall_at + scene_.stall));
    busy_until_ += nanoseconds(scene_.service);
    answers_.emplace_back(slot, busy_until_);
  }
  void start_disconnect(size_t slot) override { mark_ended(slot); }
  void destroy(size_t /*slot*/) override {}

  std::optional<size_t> handle_event(MaxWait max_wait) override {
    const uint64_t limit = clock_.time() + nanoseconds(max_wait.value_or(100ms));
    const bool is_answered = !answers_.empty() && answers_.front().second <= limit;
    clock_.set(is_answered ? std::max(clock_.time(), answers_.front().second) : limit);
    if (clock_.time() >= at(scene_.interrupt_at)) interrupt_.raise(SIGINT);
    if (!is_answered) return {};
    const size_t slot = answers_.front().first;
    answers_.pop_front();
    finish_step(slot, Clock::now());
    return slot;
  }

  Scene scene_;
  SimulatedClock& clock_;
  Interrupt& interrupt_;
  uint64_t busy_until_ = 0;
  std::deque<std::pair<size_t, uint64_t>> answers_;
};

struct SimulatedLoad {
  SimulatedLoad(SustainedLoad load, const Scene& scene) {
    SimulatedClock clock;
    Interrupt interrupt;
    const Stop stop(interrupt);
    SimulatedDialer dialer(scene, clock, interrupt, stop);
    load.start = SimulatedClock::kStart;
    try {
      dial_sustained(dialer, load);
    } catch (const Error& error) {
      EXPECT_EQ(error.fault().kind, FaultKind::interrupted);
    }
    dialer.recorder().report(Side::client, result);
    if (const result::Step* step = result.find_step("full_connect")) whole = *step;
    lag = dialer.recorder().lag();
  }

  result::Result result;
  result::Step whole;
  Lag lag;
};

TEST(SimulatedLoad, EveryConnectionThatFellDueShowsAStallWhereverItIs) {
  std::mt19937 random(1);
  for (uint32_t trial = 0; trial < 60; ++trial) {
    // The first at the very start, and the next just before the end.
    const Duration stall_at = 10ms * (trial < 4 ? trial / 2 * 295 : random() % 290);
    const SimulatedLoad run({.rate = 100, .duration = 3s},
                            {.stall_at = stall_at, .stall = 1s, .client_stalls = trial % 2 == 0});
    ASSERT_EQ(run.whole.samples.count, 300U) << stall_at.count();
    EXPECT_NEAR(static_cast<double>(run.whole.samples.max), 1e9, 15e6) << stall_at.count();
    EXPECT_GT(run.whole.samples.percentile(99), 0.9e9) << stall_at.count();
    EXPECT_THAT(run.result.warnings, IsEmpty()) << stall_at.count();
  }
}

TEST(SimulatedLoad, ABacklogIsWarnedOfOnlyIfItGrows) {
  std::mt19937 random(2);
  for (uint32_t trial = 0; trial < 60; ++trial) {
    const bool is_overload = trial % 2 == 0;
    const auto rate = static_cast<double>(is_overload ? 105 + random() % 200 : 10 + random() % 91);
    const Duration length = 1s + 100ms * (random() % 30);
    const SimulatedLoad run({.rate = rate, .duration = length}, {.service = 10ms});
    const double truth = std::max(0.0, rate / 100 - 1) * static_cast<double>(length.count());
    EXPECT_NEAR(static_cast<double>(run.lag.backlog_growth_ns), truth, 0.2 * truth) << rate;
    EXPECT_EQ(run.result.warnings.size(), is_overload ? 1U : 0U) << rate;
  }
}

TEST(SimulatedLoad, PoissonBurstsAreNoBacklog) {
  for (uint32_t rate = 10; rate <= 70; rate += 2) {
    const SimulatedLoad run(
        {.rate = static_cast<double>(rate), .arrivals = Arrivals::poisson, .duration = 3s},
        {.service = 10ms});
    EXPECT_THAT(run.result.warnings, IsEmpty()) << rate;
  }
}

TEST(SimulatedLoad, AnInterruptionInAStallSaysWhatTheFiguresLack) {
  for (const size_t window : {0U, 1U}) {
    const SimulatedLoad run({.rate = 100, .duration = 9s, .window = window},
                            {.stall_at = 1005ms, .stall = 5s, .interrupt_at = 2s});
    EXPECT_EQ(run.whole.samples.max, nanoseconds(1ms));
    EXPECT_NEAR(static_cast<double>(run.lag.unfinished), 100, 10);
    EXPECT_NEAR(static_cast<double>(run.lag.longest_unfinished_ns), 1e9, 0.1e9);
    EXPECT_THAT(run.result.warnings, Contains(HasSubstr("unfinished")));
  }
  EXPECT_THAT(SimulatedLoad({.rate = 100, .duration = 9s}, {.interrupt_at = 2s}).result.warnings,
              IsEmpty());
}

TEST(SimulatedLoad, OurWaitForALostRequestIsInNoSample) {
  const SimulatedLoad run({.rate = 2, .duration = 20s, .window = 1}, {.lost = 3});
  EXPECT_EQ(run.whole.samples.max, nanoseconds(1ms));
  EXPECT_EQ(run.whole.failed, 21U);
  EXPECT_EQ(run.whole.samples.count, 19U);
}

TEST(SimulatedLoad, AnUnpacedRunIsNoFasterForAStallAtItsEnd) {
  for (const Duration stall_at : {100ms, 500ms}) {
    const SimulatedLoad run({.duration = 1s, .window = 1},
                            {.stall_at = stall_at, .stall = 500ms, .client_stalls = true});
    EXPECT_NEAR(per_second(run.whole.samples.count, run.whole.span_ns), 500, 2);
  }
  // All slots are held when half of the time has passed.
  const SimulatedLoad held({.duration = 4s, .window = 1, .hold = 5s}, {});
  EXPECT_NEAR(per_second(held.whole.samples.count, held.whole.span_ns), 500, 2);
}

TEST(SimulatedLoad, AnUnpacedRunThatStartsAfterItsEndStillMeasures) {
  const SimulatedLoad run({.duration = 1ms, .window = 1},
                          {.stall_at = 0s, .stall = 1s, .client_stalls = true});
  EXPECT_EQ(run.whole.samples.count, 1U);
}

}  // namespace
}  // namespace rdmascope::cm
