#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "datapath/qp_group.h"
#include "verbs/device.h"

namespace rdmascope::datapath {

/// A run's groups, one for each thread.
struct QpGroups {
  uint32_t inline_bytes = 0;
  std::vector<std::unique_ptr<QpGroup>> by_thread;
  /// Until then packets of their last run may be on their way, and would find the same QP numbers.
  Deadline in_flight = Deadline::after(0s);
};

/// A device with its PD. Where it outlives its runs, as in a mesh, a run leaves its memory and
/// queues here for the next one like it. All members are thread-safe.
class OpenDevice {
 public:
  explicit OpenDevice(const std::string& name)
      : device_(name), pd_(verbs::allocate_pd(device_.context())) {}

  const verbs::Device& device() const { return device_; }
  ibv_pd& pd() const { return *pd_; }

  /// Those that a run of this side and shape has left; without any, none. Another shape's go, so
  /// that a sweep does not pile up memory.
  QpGroups take(Side side, const std::string& shape) {
    const std::lock_guard lock(mutex_);
    Idle& idle = idle_.at(static_cast<size_t>(side));
    if (idle.shape != shape) idle = {shape, {}};
    if (idle.runs.empty()) return {};
    QpGroups groups = std::move(idle.runs.front());
    idle.runs.erase(idle.runs.begin());
    return groups.in_flight.expired() ? std::move(groups) : QpGroups();
  }

  void leave(Side side, const std::string& shape, QpGroups groups) {
    const std::lock_guard lock(mutex_);
    Idle& idle = idle_.at(static_cast<size_t>(side));
    if (idle.shape == shape) idle.runs.push_back(std::move(groups));
  }

 private:
  struct Idle {
    std::string shape;
    std::vector<QpGroups> runs;
  };

  verbs::Device device_;
  verbs::Pd pd_;
  std::mutex mutex_;
  std::array<Idle, 2> idle_;
};

}  // namespace rdmascope::datapath
