#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace rdmascope::stats {

/// How the geometric means of two sets of independent measurements relate.
struct RatioTest {
  double ratio = 1;  // after / before
  double low = 1;    // the 95% confidence interval of the ratio
  double high = 1;
  double p_value = 1;  // two-sided, against a ratio of 1
};

/// Of positive values, at least one.
double geometric_mean(std::span<const double> values);

/// Welch's t-test on the logarithms of two or more positive values a side. A rank test would not
/// do: with five a side its p-value is never below 0.008, which no correction leaves significant.
/// `least_spread` is the smallest standard deviation of the logarithms to believe, since rounded
/// measurements can agree exactly. It must be positive.
RatioTest test_ratio(std::span<const double> before, std::span<const double> after,
                     double least_spread);

/// Holm's correction: the chance that any corrected value is falsely below x is at most x.
std::vector<double> correct_p_values(std::span<const double> p_values);

/// The logarithm of the number of ways to choose `chosen` of `all`.
double log_of_choices(size_t all, size_t chosen);

/// The logarithm of the chance that `draws` values, from whatever distribution gave `sample`, all
/// rank as high in it as `least` does.
double log_chance_of_all_reaching(size_t draws, double least, std::span<const double> sample);

}  // namespace rdmascope::stats
