#include <gmock/gmock.h>

#include "base/deadline.h"
#include "host/thread_usage.h"

namespace rdmascope::host {
namespace {

/// Over a second.
std::string warning_after(Duration running, Duration queued, uint64_t sleeps) {
  const CpuWait wait{{nanoseconds(1s), nanoseconds(running), 5, sleeps}, nanoseconds(queued)};
  return wait.warning("it").value_or("");
}

TEST(CpuWait, SleepingInACommandIsNoSharedCpu) {
  EXPECT_EQ(warning_after(100ms, 20ms, 900), "");
  EXPECT_THAT(warning_after(100ms, 400ms, 900), testing::HasSubstr("waited for a CPU for 40%"));
}

TEST(CpuWait, AThreadThatNeverSleptNeedsNoSchedulerStatistics) {
  EXPECT_EQ(warning_after(990ms, 0ms, 0), "");
  EXPECT_THAT(warning_after(520ms, 0ms, 0), testing::HasSubstr("52%"));
}

}  // namespace
}  // namespace rdmascope::host
