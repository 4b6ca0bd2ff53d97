#include <gtest/gtest.h>

#include "benchmarks/bandwidth.h"
#include "result/result.h"

namespace rdmascope::result {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;

Result merged(Timing timing) {
  Result total{
      .elapsed_ns = kSecondNs,
      .metrics = {{"messages", 100}, {"messages_per_second", 100.0}, {"server_corrupt", 1}},
      .counters = {{"client", {{"link_downed", 1}}}}};
  const Result part{
      .elapsed_ns = 4 * kSecondNs,
      .metrics = {{"messages", 900}, {"messages_per_second", 225.0}, {"server_corrupt", 2}},
      .counters = {{"client", {{"link_downed", 2}}}}};
  merge(total, part, benchmarks::bandwidth::kDeclared, timing);
  EXPECT_EQ(total.metrics["messages"], 1000);
  EXPECT_EQ(total.metrics["server_corrupt"], 3);
  EXPECT_EQ(total.counters["client"]["link_downed"], 3);
  return total;
}

TEST(Merge, InTurnARateIsOfAllTheTime) {
  const Result total = merged(Timing::in_turn);
  EXPECT_EQ(total.elapsed_ns, 5 * kSecondNs);
  EXPECT_DOUBLE_EQ(total.metrics["messages_per_second"], 200);
}

TEST(Merge, AtOnceARateIsOfTheLongestTime) {
  const Result total = merged(Timing::at_once);
  EXPECT_EQ(total.elapsed_ns, 4 * kSecondNs);
  EXPECT_DOUBLE_EQ(total.metrics["messages_per_second"], 250);
}

}  // namespace
}  // namespace rdmascope::result
