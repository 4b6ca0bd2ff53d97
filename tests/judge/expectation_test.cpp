#include "judge/expectation.h"

#include <gmock/gmock.h>

#include "benchmarks/bandwidth.h"
#include "doctor/doctor.h"

namespace rdmascope::judge {
namespace {

bool is_met_by(const Expectation& expectation, double value) {
  result::BoundTally tally = expectation.start_tally();
  expectation.count({0, 1, value}, false, false, tally);
  return tally.unmet.empty();
}

/// Whether exactly this value is what the text stands for.
bool reads_as(const Metric& metric, const std::string& text, double value) {
  return is_met_by({std::string(metric.name) + " == " + text, benchmarks::bandwidth::kBenchmark},
                   value);
}

TEST(BoundAmount, ReadsBitsAndBytesAlikeForEitherFigure) {
  for (const char* text : {"400Gb/s", "400 Gbps", "400Gbit/s", "0.4Tb/s", "50GB/s", "50000MB/s"}) {
    EXPECT_TRUE(reads_as(benchmarks::bandwidth::kBitsPerSecond, text, 400e9)) << text;
    EXPECT_TRUE(reads_as(benchmarks::bandwidth::kBytesPerSecond, text, 50e9)) << text;
    EXPECT_FALSE(reads_as(benchmarks::bandwidth::kBytesPerSecond, text, 400e9)) << text;
  }
  EXPECT_THROW(reads_as(benchmarks::bandwidth::kBitsPerSecond, "400gb/s", 0), Error);
  EXPECT_THROW(reads_as(benchmarks::bandwidth::kBitsPerSecond, "400G", 0), Error);
}

TEST(BoundAmount, ASizeReadsAsInAnOptionAndANameNeedsNoUnit) {
  for (const char* text : {"mtu == 4K", "mtu == 4KiB", "mtu_bytes == 4096"}) {
    EXPECT_TRUE(is_met_by({text, doctor::kBenchmark}, 4096)) << text;
    EXPECT_FALSE(is_met_by({text, doctor::kBenchmark}, 4000)) << text;
  }
  EXPECT_TRUE(is_met_by({"line_rate == 400Gb/s", doctor::kBenchmark}, 400e9));
  EXPECT_THROW(Expectation("line_rat > 1Gb/s", doctor::kBenchmark), Error);
}

TEST(BoundAmount, APercentageIsExactlyItsFraction) {
  for (int percent = 0; percent <= 100; ++percent) {
    EXPECT_TRUE(reads_as(benchmarks::bandwidth::kLinkFraction, std::to_string(percent) + "%",
                         percent / 100.0));
  }
}

}  // namespace
}  // namespace rdmascope::judge
