#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <span>
#include <vector>

#include "base/handle.h"

namespace rdmascope::profile {

/// One perf event on one CPU, and the ring in which the kernel leaves its records.
class PerfRing {
 public:
  using Take = std::function<void(const perf_event_header& header, std::span<const uint64_t> body)>;

  /// `process` is 0 for this thread, or -1 for all. Throws.
  PerfRing(perf_event_attr attributes, int process, int cpu);
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;
  ~PerfRing();

  void disable() const;
  void drain(const Take& take);

 private:
  Descriptor event_;
  size_t bytes_;
  perf_event_mmap_page* page_;
  std::vector<uint64_t> body_;
};

}  // namespace rdmascope::profile
