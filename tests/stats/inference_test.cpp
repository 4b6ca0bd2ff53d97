#include "stats/inference.h"

#include <gmock/gmock.h>

namespace rdmascope::stats {
namespace {

struct KnownRatio {
  std::vector<double> before;
  std::vector<double> after;
  RatioTest expected;
};

// From SciPy 1.10: ttest_ind(equal_var=False) and t.interval, on the logarithms.
TEST(Inference, AgreesWithSciPy) {
  const std::vector<KnownRatio> cases{
      {{100, 103, 98, 101, 99},
       {121, 118, 125, 119, 122},
       {1.20751591317, 1.17108066071, 1.2450847576, 7.33516503503e-07}},
      {{10, 14, 9},
       {11, 12, 30, 8, 15, 13, 12},
       {1.23261944076, 0.760134680992, 1.99879142966, 0.338891171603}},
      {{5000, 5200, 4900, 5100},
       {4800, 5050, 4700, 4950},
       {0.965214899076, 0.917588142744, 1.01531368813, 0.13635014583}},
  };
  for (const auto& [before, after, expected] : cases) {
    const RatioTest test = test_ratio(before, after, 1e-9);
    EXPECT_NEAR(test.ratio, expected.ratio, 1e-9);
    EXPECT_NEAR(test.low, expected.low, 1e-7);
    EXPECT_NEAR(test.high, expected.high, 1e-7);
    EXPECT_NEAR(test.p_value / expected.p_value, 1, 1e-9);
  }
}

TEST(Inference, ValuesThatAgreeExactlyAreNotCertain) {
  const std::vector<double> before{1000, 1000, 1000};
  const std::vector<double> after{1001, 1001, 1001};
  EXPECT_GT(test_ratio(before, after, 0.002).p_value, 0.5);
  EXPECT_DOUBLE_EQ(test_ratio(before, before, 0.002).p_value, 1);
}

TEST(Inference, HolmKeepsTheOrderAndNeverPassesOne) {
  const std::vector<double> p_values{0.04, 0.001, 0.6, 0.035, 0.7};
  EXPECT_THAT(correct_p_values(p_values),
              testing::Pointwise(testing::DoubleEq(), {0.14, 0.005, 1.0, 0.14, 1.0}));
}

}  // namespace
}  // namespace rdmascope::stats
