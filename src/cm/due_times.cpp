#include <algorithm>

#include "cm/sustained_load.h"

namespace rdmascope::cm {

void DueTimes::draw() {
  if (load_.rate == 0) return;
  const auto shards = static_cast<double>(load_.shards);
  if (load_.arrivals == Arrivals::poisson) {
    offset_ns_ += std::exponential_distribution<double>(load_.rate / shards)(random_) * 1e9;
  } else {
    offset_ns_ = static_cast<double>(taken_ * load_.shards + load_.shard + 1) * 1e9 / load_.rate;
  }
}

std::optional<uint64_t> DueTimes::due(uint64_t now) const {
  if (is_dropped_ || (load_.connections && taken_ >= *load_.connections)) return {};
  // A thread that starts late still measures something.
  if (load_.rate == 0 && taken_ == 0) return now;
  const uint64_t time = load_.rate == 0 ? now : load_.start + static_cast<uint64_t>(offset_ns_);
  if (load_.duration && time > load_.start + nanoseconds(*load_.duration)) return {};
  return time;
}

uint64_t DueTimes::count_until(double offset_ns) const {
  return 1 + static_cast<uint64_t>(std::max(0.0, (offset_ns - offset_ns_) / load_.gap_ns() + 1e-6));
}

uint64_t DueTimes::count_rest() const {
  if (!load_.duration) return load_.connections.value_or(taken_) - taken_;
  return load_.rate == 0 ? 0 : count_until(static_cast<double>(load_.duration->count()));
}

uint64_t DueTimes::overdue(uint64_t now) const {
  const auto next = due(now);
  if (load_.rate == 0 || !next || *next > now) return 0;
  return std::min(count_rest(), count_until(static_cast<double>(now - load_.start)));
}

uint64_t DueTimes::drop_until(uint64_t now) {
  const uint64_t taken_before = taken_;
  while (due(now).value_or(now) < now) advance();
  return taken_ - taken_before;
}

uint64_t DueTimes::drop_rest() {
  is_dropped_ = true;
  return count_rest();
}

}  // namespace rdmascope::cm
