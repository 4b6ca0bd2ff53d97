#include "stats/inference.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <utility>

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

constexpr size_t kFewestBatches = 16;
// The interval comes from 8 groups of batches, and Student's t for their 7 degrees of freedom.
constexpr size_t kGroups = 8;
constexpr double kStudentsT = 2.365;
// What has not happened in n observations may well happen in 3 of n. The interval allows for that
// many stalls of this many times the mean.
constexpr double kUnseenStalls = 3;
constexpr double kUnseenStallLength = 10;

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
          .p_value = 2 * cdf(student, -std::abs(shift) / std::sqrt(variance)),
          .spread = std::sqrt(
              (first.variance * (first.freedom + 1) + second.variance * (second.freedom + 1)) / 2)};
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
  const auto as_high = static_cast<size_t>(sample.end() - std::ranges::lower_bound(sample, least));
  return log_of_choices(as_high + draws, draws) - log_of_choices(sample.size() + draws, draws);
}

bool BatchMeans::close_batch() {
  if (count_ == kBatches) {
    for (count_ = 0; count_ < kBatches / 2; ++count_)
      batches_[count_] = sum_of(2 * count_, 2 * count_ + 2);
    fewest_ *= 2;
    shortest_ns_ *= 2;
    return false;
  }
  batches_[count_++] = std::exchange(open_, {});
  return fewest_ == 1 ? count_ % kFewestBatches == 0
                      : count_ == kBatches || count_ == kBatches * 3 / 4;
}

BatchMeans::Batch BatchMeans::sum_of(size_t first, size_t end) const {
  Batch sum;
  for (size_t index = first; index < end; ++index) {
    sum.time_ns += batches_[index].time_ns;
    sum.messages += batches_[index].messages;
    sum.observations += batches_[index].observations;
  }
  return sum;
}

double BatchMeans::mean_of(size_t first, size_t end) const {
  const Batch sum = sum_of(first, end);
  return static_cast<double>(sum.time_ns) / static_cast<double>(sum.messages);
}

// Batches differ in their messages, so each counts by how far its time is from what those predict.
double BatchMeans::residual_of(size_t first, size_t end, double mean) const {
  const Batch sum = sum_of(first, end);
  return static_cast<double>(sum.time_ns) - mean * static_cast<double>(sum.messages);
}

double BatchMeans::squares_from(size_t first, size_t groups) const {
  const double mean = mean_of(first, count_);
  const size_t batches = count_ - first;
  double squares = 0;
  for (size_t group = 0; group < groups; ++group) {
    squares += std::pow(
        residual_of(first + group * batches / groups, first + (group + 1) * batches / groups, mean),
        2);
  }
  return squares;
}

// Batches whose neighbours resemble them are worth fewer independent ones. A run that ends on the
// first narrow interval favours a low estimate of the spread, so the larger of two is taken.
double BatchMeans::precision_from(size_t first) const {
  const double mean = mean_of(first, count_);
  const double squares = squares_from(first, count_ - first);
  if (squares == 0) return 0;
  double products = 0;
  for (size_t index = first + 1; index < count_; ++index)
    products += residual_of(index - 1, index, mean) * residual_of(index, index + 1, mean);
  const auto batches = static_cast<double>(count_ - first);
  // So few batches understate it.
  const double likeness =
      std::clamp((products / squares * batches + 1) / (batches - 4), -0.99, 0.99);
  const double inflation = (1 + likeness) / (1 - likeness);
  // A large one is itself uncertain, and means that the batches are still too short.
  const double by_likeness = squares * inflation * std::sqrt(std::max(inflation, 1.0));
  const double by_groups = squares_from(first, kGroups) * kGroups / (kGroups - 1);
  return kStudentsT * std::sqrt(std::max(by_likeness, by_groups)) /
         static_cast<double>(sum_of(first, count_).time_ns);
}

std::optional<double> BatchMeans::precision() const {
  if (count_ < kFewestBatches) return {};
  // Before the first doubling, a correlation may not have shown yet.
  const double doubt =
      fewest_ > 1 ? 1 : std::pow(1.0 * kBatches / static_cast<double>(count_), 1.5);
  const auto observations = static_cast<double>(sum_of(0, count_).observations);
  return std::hypot(doubt * precision_from(0), kUnseenStalls * kUnseenStallLength / observations);
}

// The marginal standard error rule: the start to drop is the one that leaves the surest mean.
bool BatchMeans::shows_warm_up(double tolerance) const {
  if (count_ < kFewestBatches) return false;
  size_t best = 0;
  double least = INFINITY;
  for (size_t first = 0; first <= count_ / 2; ++first) {
    const double error = squares_from(first, count_ - first) /
                         std::pow(static_cast<double>(sum_of(first, count_).messages), 2);
    if (error >= least) continue;
    least = error;
    best = first;
  }
  // Past the first few batches, a stall that happens to come early is a sample, and no warm-up.
  const double rest = mean_of(best, count_);
  size_t slower = 0;
  for (size_t index = 0; index < best; ++index)
    slower += mean_of(index, index + 1) > rest * (1 + tolerance) ? 1 : 0;
  const double shift = mean_ns() / rest - 1;
  return (best <= 3 || 4 * slower > 3 * best) && shift > tolerance && shift > precision_from(best);
}

}  // namespace rdmascope::stats
