#pragma once

#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {

/// The memory under one thread's regions: one buffer for all, or one for each.
class RegionMemory {
 public:
  /// Throws if the device cannot register such memory.
  explicit RegionMemory(const ThreadSetup& setup);

  /// Allocates for the first `regions`, timing page faults, filling and locking as side steps.
  void provide(uint64_t regions);
  std::span<std::byte> of(size_t region) const {
    return buffers_[is_dedicated_ ? region : 0].bytes();
  }
  void release() { buffers_.clear(); }

  /// Throws unless the host has the memory for all threads' buffers, `regions` regions in all.
  static void require_room(const Options& options, uint64_t regions);

 private:
  ThreadSetup setup_;
  bool is_dedicated_;
  std::vector<memory::Buffer> buffers_;
};

}  // namespace rdmascope::benchmarks::resource
