#include "datapath/loops/live_counts.h"

#include <algorithm>

namespace rdmascope::datapath {

bool LiveCounts::is_noted_as_stall(const Stall& gap) {
  const uint64_t usual = usual_gaps_ == 0 ? expected_.first_gap_ns
                                          : 4 * expected_.burst * (usual_gaps_ns_ / usual_gaps_);
  if (gap.end - gap.start < kShortestStallNs + std::max(usual, expected_.paced_gap_ns))
    return false;
  const uint64_t written = stalls_written_.load(std::memory_order_relaxed);
  if (written - stalls_read_.load(std::memory_order_acquire) == stalls_.size()) {
    increase(unlisted_stalls_, 1);
  } else {
    stalls_[written % stalls_.size()] = gap;
    stalls_written_.store(written + 1, std::memory_order_release);
  }
  return true;
}

void LiveCounts::read_into(Reading& reading) {
  const auto growth = [](const std::atomic<uint64_t>& count, uint64_t& known) {
    const uint64_t now = count.load(std::memory_order_relaxed);
    return now - std::exchange(known, now);
  };
  reading.messages += growth(messages_, read_messages_);
  reading.unlisted_stalls += growth(unlisted_stalls_, read_unlisted_);

  stats::Distribution samples;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    const uint64_t count = growth(buckets_[bucket], read_buckets_[bucket]);
    if (count == 0) continue;
    const uint64_t low = stats::bucket_low(bucket);
    samples.max = low + stats::bucket_width(low) / 2;
    if (samples.count == 0) samples.min = samples.max;
    samples.count += count;
    samples.sum += Uint128{samples.max} * count;
    samples.buckets.emplace_hint(samples.buckets.end(), low, count);
  }
  reading.round_trips.merge(samples);

  const uint64_t written = stalls_written_.load(std::memory_order_acquire);
  for (uint64_t next = stalls_read_.load(std::memory_order_relaxed); next < written; ++next)
    reading.stalls.push_back(stalls_[next % stalls_.size()]);
  stalls_read_.store(written, std::memory_order_release);
}

}  // namespace rdmascope::datapath
