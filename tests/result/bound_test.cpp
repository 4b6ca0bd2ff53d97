#include <gtest/gtest.h>

#include "result/figure.h"

namespace rdmascope::result {
namespace {

TEST(Bound, IsTakenApartWhateverItsSpaces) {
  EXPECT_EQ(Bound::parse("p99<2ms").value().text(), "p99 < 2ms");
  EXPECT_EQ(Bound::parse("  accept.mean  >=  50 us ").value().text(), "accept.mean >= 50 us");
}

TEST(Bound, NeedsASubjectAndARelation) {
  for (const char* text : {"", "p99", "< 2ms", "p99 = 2", "p99 =< 2", "p99 << 2", "p99 <> 2"}) {
    EXPECT_FALSE(Bound::parse(text)) << text;
  }
}

TEST(Bound, HoldsOnTheSidesThatItsSignSays) {
  for (const auto& [text, below_at_above] : {std::pair{"x < 2", "y--"},
                                             {"x <= 2", "yy-"},
                                             {"x == 2", "-y-"},
                                             {"x >= 2", "-yy"},
                                             {"x > 2", "--y"}}) {
    const Relation relation = Bound::parse(text).value().relation;
    std::string found;
    for (const double value : {1, 2, 3}) found += holds(value, relation, 2) ? 'y' : '-';
    EXPECT_EQ(found, below_at_above) << text;
  }
}

}  // namespace
}  // namespace rdmascope::result
