#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/json.h"

namespace rdmascope::benchmarks::startup {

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
    items_.emplace_back(item, Clock::now() - start);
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
    items_.emplace_back(item, nanoseconds);
  }

  /// {total_ns, earlier_ns, items: [[name, ns], ...]}
  Json readings() const {
    uint64_t earlier = 0;
    Json items = Json::array();
    for (size_t index = 0; index < items_.size(); ++index) {
      const auto& [name, nanoseconds] = items_[index];
      if (index < earlier_) {
        earlier += nanoseconds;
      } else {
        items.push_back(Json::array({name, nanoseconds}));
      }
    }
    return {{"total_ns", total_}, {"earlier_ns", earlier}, {"items", std::move(items)}};
  }

 private:
  std::vector<std::pair<const char*, uint64_t>> items_;
  size_t earlier_ = 0;
  uint64_t start_ = 0;
  uint64_t excluded_ = 0;
  uint64_t total_ = 0;
};

}  // namespace rdmascope::benchmarks::startup
