#include "memory/gpu_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "memory/buffer.h"
#include "verbs/newer_calls.h"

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

const Gpu& choose_gpu(const Place& place, const std::string& rdma_device) {
  const auto* driver =
      std::ranges::find(kGpuDrivers, place.kind, [](const auto& one) { return one.first; });
  const std::vector<Gpu>& gpus = driver->second().gpus();
  std::vector<std::string> addresses;
  std::vector<std::string> listed;
  for (const Gpu& gpu : gpus) {
    if (gpu.index == place.index || (!place.address.empty() && gpu.address == place.address))
      return gpu;
    addresses.push_back(gpu.address);
    listed.push_back(fmt::format("{} ({})", gpu.label(), gpu.address));
  }
  if (!place.index && place.address.empty())
    return gpus[host::PciTree::of_this_host().nearest(addresses, rdma_device)];
  throw unsupported_error(
      fmt::format("there is no GPU {}:{}", place.kind,
                  place.index ? std::to_string(*place.index) : place.address),
      fmt::format("this process sees {}", fmt::join(listed, ", ")),
      fmt::format("name one of those; --memory {} takes the one nearest the port", place.kind));
}

host::Distance distance_between(const Gpu& gpu, const std::string& rdma_device) {
  const host::PciTree& tree = host::PciTree::of_this_host();
  return tree.distance(tree.address_of(rdma_device), gpu.address);
}

// A driver that has the call looks at the descriptor, and finds it bad.
std::string dmabuf_obstacle(const Gpu& gpu, ibv_pd& pd) {
  if (!gpu.dmabuf_obstacle.empty()) return gpu.dmabuf_obstacle;
  if (!verbs::newer::kRegDmabufMr) return "this host's rdma-core is too old for it";
  const verbs::Mr none(verbs::newer::kRegDmabufMr(&pd, 0, 0, 0, -1, 0));
  if (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT) return "";
  return fmt::format("the driver of {} registers none, in this kernel or this rdma-core",
                     ibv_get_device_name(pd.context->device));
}

std::string peer_memory_obstacle(const Gpu& gpu) {
  const auto exists = [](const char* file) {
    std::error_code absent;
    return std::filesystem::exists(file, absent);
  };
  return std::ranges::any_of(gpu.driver->peer_memory_files(), exists) ? ""
                                                                      : "its module is not loaded";
}

// A driver may say that it has a way which then fails, and a vendor may have one that no file
// shows.
GpuRegistration find_registration(const Options& options, ibv_pd& pd) {
  const Gpu& gpu = *options.gpu;
  const GpuRegistration asked = options.gpu_registration.value_or(GpuRegistration::automatic);
  std::vector<std::string> reasons;
  for (const GpuRegistration way : {GpuRegistration::dmabuf, GpuRegistration::peermem}) {
    if (asked != GpuRegistration::automatic && asked != way) continue;
    const bool is_dmabuf = way == GpuRegistration::dmabuf;
    const Buffer trial(1, {.place = options.place, .gpu_registration = way, .gpu = &gpu});
    try {
      trial.register_on(pd, IBV_ACCESS_LOCAL_WRITE);
      return way;
    } catch (const Error& error) {
      const std::string obstacle = is_dmabuf ? dmabuf_obstacle(gpu, pd) : peer_memory_obstacle(gpu);
      reasons.push_back(fmt::format("{}: {} ({}: {})", is_dmabuf ? "dma-buf" : "peer memory",
                                    obstacle.empty() ? "it is there, but failed" : obstacle,
                                    error.fault().call, error.fault().status));
    }
  }
  throw unsupported_error(
      fmt::format("{} cannot register the memory of {}", ibv_get_device_name(pd.context->device),
                  gpu.label()),
      fmt::format("{}", fmt::join(reasons, "; ")),
      fmt::format(
          "{}{}",
          asked == GpuRegistration::automatic ? "" : "leave the way of registering open; or ",
          gpu.driver->peer_memory_remedy()));
}

}  // namespace rdmascope::memory
