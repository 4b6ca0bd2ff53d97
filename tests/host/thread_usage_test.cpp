#include "host/thread_usage.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/deadline.h"

namespace rdmascope::host {
namespace {

using testing::HasSubstr;

/// Over a second, on a CPU that no other program has.
ThreadUsage after(Duration running, Duration queued, uint64_t sleeps) {
  return {nanoseconds(1s), nanoseconds(running), nanoseconds(queued), sleeps};
}

std::string finding_of(const ThreadUsage& usage, bool has_own_rivals = false) {
  return starvation_of(usage, has_own_rivals).value_or("");
}

TEST(Starvation, AThreadThatNeverSleptNeedsNoSchedulerStatistics) {
  EXPECT_EQ(finding_of(after(970ms, 0ms, 0)), "");
  EXPECT_THAT(finding_of(after(520ms, 0ms, 0)), testing::ContainsRegex("for 48%.*--cpus"));
}

TEST(Starvation, WakingAndWaitingForTheOtherEndAreNone) {
  EXPECT_EQ(finding_of(after(100ms, 400ms, 900)), "");
  EXPECT_EQ(finding_of(after(500ms, 500ms, 0), true), "");
}

TEST(Starvation, AQuotaAndAStopAreNamedOnOneHostToo) {
  ThreadUsage usage = after(100ms, 400ms, 900);
  usage.throttlings = 4;
  EXPECT_THAT(finding_of(usage, true), HasSubstr("quota"));
  usage = after(500ms, 10ms, 1);
  usage.polls = true;
  EXPECT_EQ(finding_of(usage), "") << "it may have slept in a call to its device";
  usage.stops = 1;
  EXPECT_THAT(finding_of(usage, true), HasSubstr("stopped"));
}

TEST(ThreadUsage, ASleepIsNoCpuTime) {
  const ThreadUsage before = ThreadUsage::now();
  std::this_thread::sleep_for(100ms);
  const ThreadUsage used = ThreadUsage::now() - before;
  EXPECT_LT(used.cpu_ns, used.wall_ns / 2);
}

}  // namespace
}  // namespace rdmascope::host
