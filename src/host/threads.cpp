#include "host/threads.h"

#include <thread>

namespace rdmascope::host {

void run_threads(size_t count, const Placement& placement, Stop& stop,
                 const std::function<void(size_t)>& work) {
  std::atomic<bool> failed = false;
  const auto fail = [&] {
    stop.request(current_fault());
    failed = true;
  };
  const auto run = [&](size_t index) {
    try {
      const CpuList& pinned = placement.pinned;
      const Pinning pinning(pinned.empty() ? placement.near
                                           : CpuList{pinned[index % pinned.size()]});
      work(index);
    } catch (const std::exception&) {
      fail();
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      for (size_t index = 1; index < count; ++index) threads.emplace_back(run, index);
      if (count > 0) run(0);
    } catch (const std::exception&) {
      fail();
    }
  }
  if (failed) stop.check();
}

void Rendezvous::arrive_and_wait() {
  std::unique_lock lock(mutex_);
  const uint64_t round = round_;
  if (++arrived_ == threads_) {
    arrived_ = 0;
    ++round_;
    all_arrived_.notify_all();
  }
  while (!all_arrived_.wait_for(lock, 100ms, [&] { return round_ != round; })) stop_.check();
}

}  // namespace rdmascope::host
