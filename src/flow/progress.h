#pragma once

#include <mutex>

#include "result/details.h"

namespace rdmascope {

/// The figures of one interval of a run.
struct IntervalFigures {
  std::optional<uint64_t> messages;
  std::optional<double> messages_per_second;
  std::optional<uint64_t> bytes;
  std::optional<double> bytes_per_second;
  std::optional<double> bits_per_second;
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p90_ns;
  std::optional<uint64_t> p99_ns;
  std::optional<uint64_t> p999_ns;
  std::optional<uint64_t> max_ns;
  std::optional<uint64_t> stalls;
  std::optional<uint64_t> outages;
  std::optional<uint64_t> created;
  std::optional<uint64_t> destroyed;
  FIELDS(messages, messages_per_second, bytes, bytes_per_second, bits_per_second, p50_ns, p90_ns,
         p99_ns, p999_ns, max_ns, stalls, outages, created, destroyed)
};

/// An interval that has ended, as --live has it.
struct Interval {
  std::string time;
  uint64_t end_ns = 0;
  uint64_t interval_ns = 0;
  std::string benchmark;
  IntervalFigures metrics;
  // Of traffic.
  std::optional<uint64_t> measured_ns;
  std::optional<bool> is_down;
  std::string device;
  std::string op;
  std::optional<uint64_t> size;
  std::string mix;
  std::optional<result::CountersBySide> counters;
  // Of resource.
  std::string kind;
  std::optional<uint64_t> thread;
  std::optional<uint64_t> iterations;
  std::optional<result::Times> create;
  std::optional<result::Times> destroy;
  SPARSE_FIELDS(time, end_ns, interval_ns, measured_ns, is_down, benchmark, device, op, size, mix,
                kind, metrics, counters, thread, iterations, create, destroy)
};

/// Something to show at once.
struct Notice {
  /// What gets printed; without it, a line of the interval's figures.
  std::string text;
  std::optional<Interval> interval;
  bool is_of_several_ports = false;
  FIELDS(text, interval)
};

/// How far a run is. A benchmark writes it, and the program shows it. Thread-safe.
class Progress {
 public:
  struct Reading {
    std::string stage;
    uint64_t done = 0;
    uint64_t total = 0;  // 0 where unknown
  };

  void begin(std::string stage, uint64_t total = 0) {
    const std::lock_guard lock(mutex_);
    stage_ = std::move(stage);
    total_ = total;
    done_ = 0;
  }
  /// Threads share its cache line: call it for a batch, not for a message.
  void advance(uint64_t done = 1) { done_.fetch_add(done, std::memory_order_relaxed); }
  Reading read() const {
    const std::lock_guard lock(mutex_);
    return {stage_, done_, total_};
  }

  void announce(const Notice& notice) const {
    const std::lock_guard lock(mutex_);
    if (listener_) listener_(notice);
  }
  void listen(std::function<void(const Notice&)> listener) {
    const std::lock_guard lock(mutex_);
    listener_ = std::move(listener);
  }

 private:
  mutable std::mutex mutex_;
  std::string stage_;
  uint64_t total_ = 0;
  std::function<void(const Notice&)> listener_;
  std::atomic<uint64_t> done_ = 0;
};

}  // namespace rdmascope
