#include "cm/dialer.h"

#include <gtest/gtest.h>

#include <thread>

#include "cm/policies.h"

namespace rdmascope::cm {
namespace {

/// A transport of one step, whose outcome for each connection the test chooses.
class ScriptedDialer : public Dialer {
 public:
  enum class Fate { answered, unanswered, refused_locally };

  ScriptedDialer(size_t capacity, const Stop& stop, std::function<Fate(Serial)> fate_of)
      : Dialer(capacity, 20ms, true, stop), fate_of_(std::move(fate_of)) {}

  size_t phases() const override { return 1; }
  size_t most_in_flight = 0;

 private:
  void take_step(size_t slot) override {
    const Fate fate = fate_of_(serial(slot));
    time_first(slot, "create", [&] { return fate == Fate::refused_locally ? ENODEV : 0; });
    begin_step(slot, Step::cm_connect, "connect", [] { return 0; });
    most_in_flight = std::max(most_in_flight, pending());
    if (fate == Fate::answered) answers_.push_back(slot);
  }
  void start_disconnect(size_t slot) override { mark_ended(slot); }
  void destroy(size_t /*slot*/) override {}

  std::optional<size_t> handle_event(MaxWait /*max_wait*/) override {
    if (answers_.empty()) {
      std::this_thread::sleep_for(100us);
      return {};
    }
    const size_t slot = answers_.back();
    answers_.pop_back();
    finish_step(slot, Clock::now());
    return slot;
  }

  std::function<Fate(Serial)> fate_of_;
  std::vector<size_t> answers_;
};

using Fate = ScriptedDialer::Fate;

TEST(Dialer, AWindowIsNeverExceeded) {
  const Stop stop(Interrupt::never());
  ScriptedDialer dialer(100, stop, [](Serial) { return Fate::answered; });
  dial_windowed(dialer, 7);
  EXPECT_EQ(dialer.completed(), 100U);
  EXPECT_EQ(dialer.most_in_flight, 7U);
}

TEST(Dialer, APhaseStaysWithinTheBacklog) {
  const Stop stop(Interrupt::never());
  ScriptedDialer dialer(2500, stop, [](Serial) { return Fate::unanswered; });
  dial_phased(dialer);
  EXPECT_LE(dialer.most_in_flight, 1024U);
}

TEST(Dialer, SilencesBetweenAnswersDoNotEndTheRun) {
  const Stop stop(Interrupt::never());
  ScriptedDialer dialer(
      6, stop, [](Serial serial) { return serial % 2 == 0 ? Fate::unanswered : Fate::answered; });
  dial_windowed(dialer, 1);
  EXPECT_EQ(dialer.completed(), 3U);
  EXPECT_EQ(dialer.failed(), 3U);
}

TEST(Dialer, ADeadPeerCostsTwoSilencesNotOneForEach) {
  const Stop stop(Interrupt::never());
  ScriptedDialer dialer(100, stop, [](Serial) { return Fate::unanswered; });
  dial_windowed(dialer, 1);
  EXPECT_EQ(dialer.recorder()[Step::cm_connect].failed(), 2U);
  EXPECT_EQ(dialer.failed(), 100U);
}

TEST(Dialer, ASustainedLoadOfNothingButFailuresEndsEarly) {
  const Stop stop(Interrupt::never());
  ScriptedDialer dialer(10, stop, [](Serial) { return Fate::refused_locally; });
  dial_sustained(dialer, {.start = Clock::now(), .rate = 1000, .duration = 60s});
  EXPECT_LT(dialer.recorder()[Step::create_id].failed(), 30'000U);
  EXPECT_EQ(dialer.failed(), 60'000U);
}

}  // namespace
}  // namespace rdmascope::cm
