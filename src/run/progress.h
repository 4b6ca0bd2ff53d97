#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "base/json.h"

namespace rdmascope {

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

  /// Something to show at once, such as an interval's figures. Its "text" is what gets printed,
  /// unless a listener makes more of the rest.
  void announce(const Json& notice) const {
    const std::lock_guard lock(mutex_);
    if (listener_) listener_(notice);
  }
  void listen(std::function<void(const Json&)> listener) {
    const std::lock_guard lock(mutex_);
    listener_ = std::move(listener);
  }

 private:
  mutable std::mutex mutex_;
  std::string stage_;
  uint64_t total_ = 0;
  std::function<void(const Json&)> listener_;
  std::atomic<uint64_t> done_ = 0;
};

}  // namespace rdmascope
