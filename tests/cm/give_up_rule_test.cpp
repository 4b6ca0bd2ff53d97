#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "cm/dialer.h"

namespace rdmascope::cm {
namespace {

constexpr uint8_t kBind = 1;
constexpr uint8_t kResolve = 2;
constexpr uint8_t kRequest = 6;

void fall_silent(GiveUpRule& rule, Duration when) {
  rule.note_failure(kRequest, nanoseconds(when));
  rule.note_silence(nanoseconds(when));
}

RC_GTEST_PROP(GiveUpRule, NoMixOfFailuresAndSilencesOutlastsTheTimeout, ()) {
  GiveUpRule rule(10s);
  rule.note_failure(kResolve, 0);
  for (Duration now = 0s; now <= 10s; now += 1ms * *rc::gen::inRange(500, 5000)) {
    rule.note_passed(kBind);
    if (*rc::gen::arbitrary<bool>()) {
      fall_silent(rule, now);
    } else {
      rule.note_failure(*rc::gen::inRange<uint8_t>(kBind, kRequest + 1), nanoseconds(now));
    }
  }
  rule.note_failure(kResolve, nanoseconds(10s) + 1);
  RC_ASSERT(rule.has_given_up());
}

TEST(GiveUpRule, FailuresAfterASilenceHaveOneSecond) {
  GiveUpRule rule(10s);
  fall_silent(rule, 10s);
  rule.note_failure(kResolve, nanoseconds(10900ms));
  EXPECT_FALSE(rule.has_given_up());
  rule.note_failure(kResolve, nanoseconds(11100ms));
  EXPECT_TRUE(rule.has_given_up());
}

TEST(GiveUpRule, AnAnswerRestoresTheWholeTimeout) {
  GiveUpRule rule(10s);
  fall_silent(rule, 10s);
  EXPECT_EQ(rule.longest_silence(), 1s);
  rule.note_answer();
  EXPECT_EQ(rule.longest_silence(), 10s);
  rule.note_failure(kResolve, nanoseconds(20s));
  rule.note_failure(kResolve, nanoseconds(29s));
  EXPECT_FALSE(rule.has_given_up());
}

TEST(GiveUpRule, AStepThatWorksAgainRestoresItToo) {
  GiveUpRule rule(10s);
  rule.note_failure(kResolve, 0);
  rule.note_silence(0);
  rule.note_passed(kResolve);
  rule.note_failure(kRequest, nanoseconds(60s));
  EXPECT_FALSE(rule.has_given_up());
}

}  // namespace
}  // namespace rdmascope::cm
