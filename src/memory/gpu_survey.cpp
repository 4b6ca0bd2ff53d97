#include "memory/gpu_survey.h"

#include <algorithm>

#include "memory/gpu_choice.h"

namespace rdmascope::memory {

GpuSurvey::GpuSurvey() {
  for (const auto& [kind, start] : kGpuDrivers) {
    std::optional<Fault> fault;
    try {
      for (const Gpu& gpu : start().gpus()) gpus.push_back(&gpu);
    } catch (const Error& error) {
      fault = error.fault();
    }
    for (const auto& [address, device] : host::PciTree::of_this_host().devices) {
      if (device.gpu_kind == kind && std::ranges::count(gpus, address, &Gpu::address) == 0)
        unseen.push_back({device.gpu_kind, address, fault});
    }
  }
}

const Gpu* GpuSurvey::nearest_to(const std::string& rdma_device) const {
  const Gpu* nearest = nullptr;
  for (const Gpu* first : gpus) {
    if (first->index != 0) continue;
    const Place kind{std::string(first->driver->kind())};
    const Gpu& of_kind = choose_gpu(kind, rdma_device);
    if (nearest == nullptr ||
        distance_between(of_kind, rdma_device) < distance_between(*nearest, rdma_device))
      nearest = &of_kind;
  }
  return nearest;
}

}  // namespace rdmascope::memory
