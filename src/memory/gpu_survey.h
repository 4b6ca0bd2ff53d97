#pragma once

#include "host/pci_tree.h"
#include "memory/gpu.h"

namespace rdmascope::memory {

/// This host's GPUs, for `devices` and `doctor`. It starts their drivers, but takes no GPU.
struct GpuSurvey {
  /// One that is on the bus, and that no driver shows this process.
  struct Unseen {
    std::string kind;
    std::string address;
    /// Why its driver did not start, if it did not.
    std::optional<Fault> fault;
  };

  GpuSurvey();
  /// Null without GPUs.
  const Gpu* nearest_to(const std::string& rdma_device) const;

  std::vector<const Gpu*> gpus;
  std::vector<Unseen> unseen;
};

}  // namespace rdmascope::memory
