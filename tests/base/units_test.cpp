#include "base/units.h"

#include <gtest/gtest.h>

namespace rdmascope {
namespace {

TEST(Units, SizesArePowersOf1024) {
  for (const char* text : {"4096", "4K", "4k", "4KiB", " 4 kib "})
    EXPECT_EQ(parse_size(text), 4096U) << text;
  EXPECT_EQ(parse_size("1G"), kGiB);
  EXPECT_EQ(parse_size("1.5M"), 1536 * kKiB);
}

TEST(Units, MalformedOrOverflowingSizesAreRefused) {
  for (const char* text :
       {"", "K", "-1", "4Q", "1.5", "1.", "1..2", "1e3", "18446744073709551616", "16777216T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Units, CountsArePowersOf1000) {
  EXPECT_EQ(parse_count("1k"), 1000U);
  EXPECT_EQ(parse_count("0x20"), 32U);
}

TEST(Units, DurationsAreExact) {
  EXPECT_EQ(parse_duration("0.1s"), 100ms);
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1m"), 60s);
  EXPECT_EQ(parse_duration("3"), 3s);
  EXPECT_EQ(parse_duration("9999999h"), std::nullopt);
}

TEST(Units, FiguresRoundIntoTheNextUnit) {
  EXPECT_EQ(format_time(999.0), "999 ns");
  EXPECT_EQ(format_time(999.7), "1.00 µs");
  EXPECT_EQ(format_time(99'960.0), "100 µs");
  EXPECT_EQ(format_time(359e6), "359 ms");
  EXPECT_EQ(format_size(1536 * kKiB), "1.50 MiB");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

}  // namespace
}  // namespace rdmascope
