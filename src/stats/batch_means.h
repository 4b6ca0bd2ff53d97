#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace rdmascope::stats {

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
    return ++observations_ >= fewest_ && open_.time_ns >= shortest_ns_ && close_batch();
  }

  /// Half the width of the mean's 95% interval, over the mean. Nothing with too few batches.
  std::optional<double> precision() const;
  /// Whether the start differs so much from the rest that it would move the mean by more than the
  /// rest is uncertain, and by over `tolerance` of it.
  bool shows_warm_up(double tolerance) const;
  /// Of the closed batches.
  double mean_ns() const { return mean_of(0, count_); }
  uint64_t elapsed_ns() const { return sum_of(0, count_).time_ns; }

 private:
  struct Batch {
    uint64_t time_ns = 0;
    uint64_t messages = 0;
  };

  bool close_batch();
  Batch sum_of(size_t first, size_t end) const;
  double mean_of(size_t first, size_t end) const;
  double residual_of(size_t first, size_t end, double mean) const;
  double squares_from(size_t first, size_t groups) const;
  double precision_from(size_t first) const;

  Batch open_;
  uint64_t observations_ = 0;
  uint64_t fewest_ = 1;
  uint64_t shortest_ns_;
  size_t count_ = 0;
  std::array<Batch, kBatches> batches_{};
};

}  // namespace rdmascope::stats
