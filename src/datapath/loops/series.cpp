#include "datapath/loops/series.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/clock.h"

namespace rdmascope::datapath {

void Series::add(uint64_t from, uint64_t to, uint64_t count) {
  if (count == 0) return;
  while (to / interval_ >= counts_.size()) coarsen();
  uint64_t placed = 0;
  for (uint64_t end = end_of_interval(from); from < end && end < to; end += interval_) {
    const auto by_then = static_cast<uint64_t>(Uint128{count} * (end - from) / (to - from));
    counts_[end / interval_ - 1] += by_then - std::exchange(placed, by_then);
  }
  counts_[to / interval_] += count - placed;
}

void Series::coarsen() {
  const size_t half = counts_.size() / 2;
  for (size_t index = 0; index < half; ++index) {
    counts_[index] = counts_[2 * index] + counts_[2 * index + 1];
  }
  std::fill_n(counts_.rbegin(), half, 0);
  interval_ *= 2;
}

void Series::add_all(uint64_t interval, const std::vector<uint64_t>& counts) {
  while (interval_ <= interval / 2) coarsen();
  for (size_t index = 0; index < counts.size(); ++index) {
    add(index * interval, index * interval, counts[index]);
  }
}

void Series::merge(const Series& other) { add_all(other.interval_, other.counts_); }

void Series::merge(const result::MessageSeries& described) {
  add_all(described.interval_ns, described.messages);
}

result::MessageSeries Series::describe(uint64_t elapsed_ns, uint64_t fewest) const {
  Series whole = *this;
  const uint64_t total = std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
  const uint64_t most =
      std::clamp<uint64_t>(fewest > 0 ? total / fewest : UINT64_MAX, 1, counts_.size());
  while (elapsed_ns / whole.interval_ >= most) whole.coarsen();
  std::vector<uint64_t>& counts = whole.counts_;
  const auto last =
      static_cast<ptrdiff_t>((std::max<uint64_t>(elapsed_ns, 1) - 1) / whole.interval_);
  counts[static_cast<size_t>(last)] =
      std::accumulate(counts.begin() + last, counts.end(), uint64_t{0});
  counts.resize(static_cast<size_t>(last) + 1);
  return {whole.interval_, counts};
}

}  // namespace rdmascope::datapath
