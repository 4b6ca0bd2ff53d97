#include "datapath/pattern.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "rounds/schedule.h"

namespace rdmascope::datapath {
namespace {

RC_GTEST_PROP(Pattern, AnyChangedByteIsFoundAtItsOffset, (uint32_t qp, uint64_t number)) {
  const MessageId message{Side::server, qp, number};
  std::vector<std::byte> bytes(*rc::gen::inRange<size_t>(1, 100));
  fill_pattern(bytes, message);
  RC_ASSERT(!compare_pattern(bytes, message).has_value());

  const auto offset = *rc::gen::inRange<size_t>(0, bytes.size());
  bytes[offset] ^= static_cast<std::byte>(*rc::gen::inRange(1, 256));
  RC_ASSERT(compare_pattern(bytes, message).value_or(Difference{SIZE_MAX}).offset == offset);
}

TEST(Pattern, DependsOnTheMessageAndTheOffset) {
  const MessageId message{Side::client, 3, 7};
  std::array<std::byte, 16> bytes{};
  EXPECT_TRUE(compare_pattern(bytes, {}));
  fill_pattern(bytes, message);
  EXPECT_TRUE(compare_pattern(bytes, {Side::server, 3, 7}));
  EXPECT_TRUE(compare_pattern(bytes, {Side::client, 4, 7}));
  EXPECT_TRUE(compare_pattern(bytes, {Side::client, 3, 8}));
  EXPECT_TRUE(compare_pattern(std::span(bytes).subspan(8), message));
}

TEST(Pattern, AMarkerChangesAndIsNeverFreshOrFlipped) {
  for (uint64_t number = 0; number < 300; ++number) {
    EXPECT_NE(marker_of(number), marker_of(number + 1));
    EXPECT_THAT(marker_of(number), testing::AllOf(testing::Ge(1), testing::Le(127)));
  }
}

TEST(Verifier, KeepsTheFirstDamageAndCountsTheRest) {
  std::array<std::byte, 10> bytes{};
  fill_pattern(bytes, {.number = 1});
  Verifier verifier;
  EXPECT_TRUE(verifier.check(bytes, {.number = 1}));
  EXPECT_FALSE(verifier.fault());
  bytes[9] = ~bytes[9];
  EXPECT_FALSE(verifier.check(bytes, {.number = 1}));
  EXPECT_FALSE(verifier.check_length(9, 10, {.number = 2}));
  EXPECT_EQ(verifier.checked(), 3);
  EXPECT_THAT(verifier.fault().value_or(Fault()).message,
              testing::MatchesRegex("message 1 on QP 0 .* offset 9 .*and 1 more.*"));
}

}  // namespace
}  // namespace rdmascope::datapath
