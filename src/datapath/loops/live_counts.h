#pragma once

#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "stats/recorder.h"

namespace rdmascope::datapath {

/// A time without a message, between two readings of the Clock.
struct Stall {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// What one worker shows of its run while it lasts. Only that worker writes it, and it never waits
/// for the one thread that reads it.
class alignas(64) LiveCounts {
 public:
  static constexpr uint64_t kShortestStallNs = 50'000'000;

  /// The gaps between messages that are no stall.
  struct Expectation {
    /// Before there is anything to go by.
    uint64_t first_gap_ns = 0;
    uint64_t paced_gap_ns = 0;
    /// The completions that may come in one burst, and so make the gap before it that much longer.
    uint64_t burst = 1;
  };

  /// What has come since the last reading.
  struct Reading {
    uint64_t messages = 0;
    /// Its extremes and its sum are those of its buckets.
    stats::Distribution round_trips;
    std::vector<Stall> stalls;
    /// Those that did not fit the list.
    uint64_t unlisted_stalls = 0;
  };

  explicit LiveCounts(bool has_round_trips)
      : buckets_(has_round_trips ? stats::kBucketCount : 0), read_buckets_(buckets_.size()) {}

  // For the worker.
  void expect(const Expectation& expectation) { expected_ = expectation; }
  void begin_pass(uint64_t now) { gap_start_ = now; }
  void count(uint64_t messages, uint64_t now) {
    const uint64_t gap = now - std::exchange(gap_start_, now);
    if (gap < kShortestStallNs || !is_noted_as_stall({now - gap, now})) [[likely]] {
      usual_gaps_ns_ += gap;
      ++usual_gaps_;
    }
    increase(messages_, messages);
    last_message_.store(now, std::memory_order_relaxed);
  }
  void count_round_trip(uint64_t start, uint64_t end) {
    increase(buckets_[stats::bucket_of(end > start ? end - start : 0)], 1);
    count(1, end);
  }

  // For the reader.
  void read_into(Reading& reading);
  /// By the Clock; 0 without any.
  uint64_t last_message() const { return last_message_.load(std::memory_order_relaxed); }

 private:
  // With one writer it needs no locked instruction.
  static void increase(std::atomic<uint64_t>& count, uint64_t more) {
    count.store(count.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
  }
  bool is_noted_as_stall(const Stall& gap);

  std::atomic<uint64_t> messages_ = 0;
  std::atomic<uint64_t> last_message_ = 0;
  uint64_t gap_start_ = 0;
  uint64_t usual_gaps_ns_ = 0;
  uint64_t usual_gaps_ = 0;
  std::vector<std::atomic<uint64_t>> buckets_;
  Expectation expected_;
  std::atomic<uint64_t> stalls_written_ = 0;
  std::atomic<uint64_t> unlisted_stalls_ = 0;
  std::array<Stall, 256> stalls_{};

  std::atomic<uint64_t> stalls_read_ = 0;
  uint64_t read_messages_ = 0;
  uint64_t read_unlisted_ = 0;
  std::vector<uint64_t> read_buckets_;
};

}  // namespace rdmascope::datapath
