#include "datapath/loops/series.h"

#include <algorithm>
#include <numeric>

namespace rdmascope::datapath {

void Series::add(uint64_t time, uint64_t count) {
  if (count == 0) return;
  while (time / interval_ >= counts_.size()) coarsen();
  counts_[time / interval_] += count;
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
  for (size_t index = 0; index < counts.size(); ++index) add(index * interval, counts[index]);
}

void Series::merge(const Series& other) { add_all(other.interval_, other.counts_); }

void Series::merge(const Json& described) {
  add_all(described.at("interval_ns").get<uint64_t>(),
          described.at("messages").get<std::vector<uint64_t>>());
}

Json Series::describe(uint64_t elapsed_ns) const {
  Series whole = *this;
  while (elapsed_ns / whole.interval_ >= counts_.size()) whole.coarsen();
  std::vector<uint64_t>& counts = whole.counts_;
  const auto last =
      static_cast<ptrdiff_t>((std::max<uint64_t>(elapsed_ns, 1) - 1) / whole.interval_);
  counts[static_cast<size_t>(last)] =
      std::accumulate(counts.begin() + last, counts.end(), uint64_t{0});
  counts.resize(static_cast<size_t>(last) + 1);
  return {{"interval_ns", whole.interval_}, {"messages", counts}};
}

}  // namespace rdmascope::datapath
