#pragma once

#include <functional>
#include <utility>

namespace rdmascope::bench {

/// Lets a mesh hold many runs until all are set up, so that they measure at the same time.
/// It acts on the runs of the thread that made it, while it lives.
class StartGate {
 public:
  explicit StartGate(std::function<void()> hold) { hold_ = std::move(hold); }
  StartGate(const StartGate&) = delete;
  StartGate& operator=(const StartGate&) = delete;
  ~StartGate() { hold_ = nullptr; }

  /// A client calls this from the thread that entered Benchmark::run, as late before its measured
  /// window as it can, but while its server still waits on the channel and not on the device. It
  /// may block for longer than --timeout. Only the first call does; without a gate, none.
  static void pass() {
    if (hold_) std::exchange(hold_, nullptr)();
  }

 private:
  static inline thread_local std::function<void()> hold_;
};

}  // namespace rdmascope::bench
