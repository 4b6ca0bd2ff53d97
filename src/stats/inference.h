#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace rdmascope::stats {

/// The value that lies `fraction` of the way from the least to the greatest, or the one below that
/// place. 0 if there is none.
inline double quantile_of(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto position = static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + position);
  return values[static_cast<size_t>(position)];
}

/// How the geometric means of two sets of independent measurements relate.
struct RatioTest {
  double ratio = 1;  // after / before
  double low = 1;    // the 95% confidence interval of the ratio
  double high = 1;
  double p_value = 1;  // two-sided, against a ratio of 1
  double spread = 0;   // the standard deviation of the logarithms within a side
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
/// rank as high in it as `least` does. The sample is sorted.
double log_chance_of_all_reaching(size_t draws, double least, std::span<const double> sample);

/// How well a stream of correlated observations has settled the mean time for each message. It
/// gathers them into batches, which double in length whenever there are 64, so that they come to
/// outlast the correlation. It never allocates.
class BatchMeans {
 public:
  static constexpr size_t kBatches = 64;

  /// The first batches have one observation and this much time, or more.
  explicit BatchMeans(uint64_t shortest_batch_ns) : shortest_ns_(shortest_batch_ns) {}

  /// True when it is worth judging anew, which happens ever more rarely.
  bool add(uint64_t time_ns, uint64_t messages) {
    open_.time_ns += time_ns;
    open_.messages += messages;
    ++open_.observations;
    return open_.observations >= fewest_ && open_.time_ns >= shortest_ns_ && close_batch();
  }

  /// Half the width of the mean's 95% interval, over the mean. It allows for stalls that are too
  /// rare to have been seen. Nothing with too few batches.
  std::optional<double> precision() const;
  /// Whether the start is so much slower than the rest that it would move the mean by more than the
  /// rest is uncertain, and by over `tolerance` of it.
  bool shows_warm_up(double tolerance) const;
  /// Of the closed batches.
  double mean_ns() const { return mean_of(0, count_); }
  uint64_t elapsed_ns() const { return sum_of(0, count_).time_ns; }

 private:
  struct Batch {
    uint64_t time_ns = 0;
    uint64_t messages = 0;
    uint64_t observations = 0;
  };

  bool close_batch();
  Batch sum_of(size_t first, size_t end) const;
  double mean_of(size_t first, size_t end) const;
  double residual_of(size_t first, size_t end, double mean) const;
  double squares_from(size_t first, size_t groups) const;
  double precision_from(size_t first) const;

  Batch open_;
  uint64_t fewest_ = 1;
  uint64_t shortest_ns_;
  size_t count_ = 0;
  std::array<Batch, kBatches> batches_{};
};

}  // namespace rdmascope::stats
