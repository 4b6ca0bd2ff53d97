#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "profile/profiler.h"
#include "wire/frame.h"

namespace rdmascope::benchmarks::startup {

struct Readings {
  struct Item {
    std::string name;
    uint64_t time_ns = 0;
    /// By the system's clock, which all processes share; 0 for an item that was timed elsewhere.
    uint64_t start = 0;
    FIELDS(name, time_ns, start)
  };

  uint64_t total_ns = 0;
  uint64_t earlier_ns = 0;
  uint32_t thread = 0;
  std::vector<Item> items;
  MESSAGE("readings", total_ns, earlier_ns, thread, items)
};

/// Times the items of one trial, and the whole by readings of its own, so that whatever falls
/// between the items shows as a difference.
class Stopwatch {
 public:
  Stopwatch() { items_.reserve(32); }

  /// Starts the whole, or starts it again: the items so far count only toward `earlier_ns`.
  void start() {
    earlier_ = items_.size();
    excluded_ = 0;
    start_ = Clock::now();
  }
  void stop() { total_ = Clock::now() - start_ - excluded_; }

  template <typename Work>
  void time(const char* item, const Work& work) {
    const uint64_t start = Clock::now();
    work();
    items_.push_back({item, start, Clock::now() - start});
  }
  /// For the tool's own work, which a program would not do. The peer must be idle meanwhile.
  template <typename Work>
  void exclude(const Work& work) {
    const uint64_t start = Clock::now();
    work();
    excluded_ += Clock::now() - start;
  }
  /// Counts an item that was timed elsewhere, during an excluded stretch.
  void include(const char* item, uint64_t nanoseconds) {
    excluded_ -= nanoseconds;
    items_.push_back({item, 0, nanoseconds});
  }

  Readings readings() const {
    const Clock::SystemPair now = Clock::beside_system();
    Readings all{.total_ns = total_, .thread = profile::Profiler::this_thread()};
    for (size_t index = 0; index < items_.size(); ++index) {
      const auto& [name, start, nanoseconds] = items_[index];
      if (index < earlier_) {
        all.earlier_ns += nanoseconds;
      } else {
        all.items.push_back({name, nanoseconds, start == 0 ? 0 : start - now.own + now.system});
      }
    }
    return all;
  }

 private:
  struct Item {
    const char* name;
    uint64_t start;
    uint64_t nanoseconds;
  };

  std::vector<Item> items_;
  size_t earlier_ = 0;
  uint64_t start_ = 0;
  uint64_t excluded_ = 0;
  uint64_t total_ = 0;
};

}  // namespace rdmascope::benchmarks::startup
