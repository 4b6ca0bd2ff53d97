#include "stats/inference.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace rdmascope::stats {
namespace {

double mean_logarithm(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return sum / static_cast<double>(values.size());
}

struct LogarithmicMean {
  double value;
  double variance;  // of that mean
  double freedom;
};

LogarithmicMean estimate_mean(std::span<const double> values, double least_spread) {
  const auto count = static_cast<double>(values.size());
  const double mean = mean_logarithm(values);
  double squares = 0;
  for (const double value : values) squares += std::pow(std::log(value) - mean, 2);
  return {mean, std::max(squares / (count - 1), least_spread * least_spread) / count, count - 1};
}

}  // namespace

double geometric_mean(std::span<const double> values) { return std::exp(mean_logarithm(values)); }

RatioTest test_ratio(std::span<const double> before, std::span<const double> after,
                     double least_spread) {
  const LogarithmicMean first = estimate_mean(before, least_spread);
  const LogarithmicMean second = estimate_mean(after, least_spread);
  const double shift = second.value - first.value;
  const double variance = first.variance + second.variance;
  const boost::math::students_t student(variance * variance /
                                        (first.variance * first.variance / first.freedom +
                                         second.variance * second.variance / second.freedom));
  const double margin = quantile(student, 0.975) * std::sqrt(variance);
  return {.ratio = std::exp(shift),
          .low = std::exp(shift - margin),
          .high = std::exp(shift + margin),
          .p_value = 2 * cdf(student, -std::abs(shift) / std::sqrt(variance))};
}

std::vector<double> correct_p_values(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t index) { return p_values[index]; });
  std::vector<double> corrected(p_values.size());
  size_t remaining = order.size();
  double highest = 0;
  for (const size_t index : order) {
    highest = std::max(highest, p_values[index] * static_cast<double>(remaining--));
    corrected[index] = std::min(highest, 1.0);
  }
  return corrected;
}

double log_of_choices(size_t all, size_t chosen) {
  double sum = 0;
  for (size_t taken = 0; taken < std::min(chosen, all - chosen); ++taken)
    sum += std::log(static_cast<double>(all - taken) / static_cast<double>(taken + 1));
  return sum;
}

double log_chance_of_all_reaching(size_t draws, double least, std::span<const double> sample) {
  const auto as_high = static_cast<size_t>(
      std::ranges::count_if(sample, [least](double value) { return value >= least; }));
  return log_of_choices(as_high + draws, draws) - log_of_choices(sample.size() + draws, draws);
}

}  // namespace rdmascope::stats
