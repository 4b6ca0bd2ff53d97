#include "app/plan/bound_amount.h"

#include <gmock/gmock.h>

#include "benchmarks/bandwidth/metrics.h"

namespace rdmascope::app::plan {
namespace {

double bound_for(const Metric& metric, std::string_view text) {
  return parse_amount(text, result::Figure::of(metric)).value;
}

TEST(BoundAmount, ReadsBitsAndBytesAlikeForEitherFigure) {
  for (const char* text : {"400Gb/s", "400 Gbps", "400Gbit/s", "0.4Tb/s", "50GB/s", "50000MB/s"}) {
    EXPECT_EQ(bound_for(benchmarks::bandwidth::kBitsPerSecond, text), 400e9) << text;
    EXPECT_EQ(bound_for(benchmarks::bandwidth::kBytesPerSecond, text), 50e9) << text;
  }
  EXPECT_THROW(bound_for(benchmarks::bandwidth::kBitsPerSecond, "400gb/s"), Error);
  EXPECT_THROW(bound_for(benchmarks::bandwidth::kBitsPerSecond, "400G"), Error);
}

TEST(BoundAmount, APercentageIsExactlyItsFraction) {
  for (int percent = 0; percent <= 100; ++percent) {
    EXPECT_EQ(bound_for(benchmarks::bandwidth::kLinkFraction, std::to_string(percent) + "%"),
              percent / 100.0);
  }
}

}  // namespace
}  // namespace rdmascope::app::plan
