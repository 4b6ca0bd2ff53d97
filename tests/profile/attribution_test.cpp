#include <gmock/gmock.h>

#include "profile/profiler.h"

namespace rdmascope::profile {
namespace {

using enum Recording::Move;

TEST(Attribution, EachMomentGoesToTheStepThatBeganLast) {
  // On thread 1 a call lies within one wait, and another wait overlaps that. Thread 2 has a call.
  const result::Profile profile = attribute(
      {{120, 130, 1, 1}, {100, 200, 1, 0}, {180, 260, 1, 0}, {110, 190, 2, 1}}, {"wait", "call"},
      {.period_ns = 1,
       .worker_weight = 4,
       .stacks = {{"libc", "read_[k]"}, {"spin"}, {"kthread_[k]"}},
       .samples = {{99, 1, 0},
                   {105, 1, 0},
                   {125, 1, 1},
                   {135, 1, 0},
                   {135, 2, 1},
                   {195, 2, 1},
                   {125, 3, 1}},
       .worker_samples = {{250, 9, 2}, {300, 9, 2}},
       .switches = {{240, 1, runs}, {140, 1, sleeps}, {180, 2, is_preempted}, {400, 2, runs}},
       .has_kernel = true,
       .has_workers = true});
  EXPECT_THAT(profile.stacks, testing::ElementsAre("[kernel workers];kthread_[k] 4", "call;spin 2",
                                                   "wait;libc;read_[k] 2"));
  const auto times_of = [&](size_t step) {
    const result::ProfiledStep& entry = profile.steps.at(step);
    return std::vector{entry.time_ns, entry.asleep_ns, entry.preempted_ns};
  };
  EXPECT_THAT(times_of(0), testing::ElementsAre(150, 100, 0));
  EXPECT_THAT(times_of(1), testing::ElementsAre(90, 0, 10));
  EXPECT_EQ(profile.steps[0].top.at(0).function, "read_[k]");
}

}  // namespace
}  // namespace rdmascope::profile
