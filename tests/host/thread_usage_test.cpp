#include "host/thread_usage.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/deadline.h"

namespace rdmascope::host {
namespace {

std::string warning_for(const ThreadUsage& usage) {
  return shared_cpu_warning(usage, "a thread").value_or("");
}

TEST(ThreadUsage, WarnsOfAThreadThatHadLittleOfItsCpu) {
  EXPECT_EQ(warning_for({.wall_ns = 100, .cpu_ns = 97, .preemptions = 3}), "");
  EXPECT_THAT(warning_for({.wall_ns = 100, .cpu_ns = 52, .preemptions = 130}),
              testing::ContainsRegex("only 52%.*130 times.*--cpus"));
  EXPECT_THAT(warning_for({.wall_ns = 100, .cpu_ns = 52}), testing::HasSubstr("stopped"));
}

TEST(ThreadUsage, ASleepIsNoCpuTime) {
  const ThreadUsage before = ThreadUsage::now();
  std::this_thread::sleep_for(100ms);
  EXPECT_LT((ThreadUsage::now() - before).cpu_share(), 0.5);
}

}  // namespace
}  // namespace rdmascope::host
