#include "memory/gpu_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <mutex>

#include "host/sysfs.h"
#include "memory/buffer.h"
#include "verbs/device.h"
#include "verbs/provider.h"

namespace rdmascope::memory {
namespace {

std::string ask_for_direct_address(const std::string& rdma_device) {
  const auto query = verbs::direct_path_query();
  if (query == nullptr || verbs::direct_registration() == nullptr) return "";
  try {
    const verbs::Device device(rdma_device);
    std::array<char, PATH_MAX> path{};
    if (!verbs::provider_of(device.limits()).may_have_data_direct ||
        query(&device.context(), path.data(), path.size() - 1) != 0)
      return "";
    return std::filesystem::path(path.data()).filename();
  } catch (const Error&) {
    return "";  // It may be another container's.
  }
}

/// Empty if the device has no Data Direct for such a GPU.
std::string direct_address_of(const std::string& rdma_device, const Gpu& gpu) {
  static std::mutex mutex;
  static std::map<std::string, std::string> known;
  if (gpu.driver->kind() != "cuda") return "";
  const std::lock_guard lock(mutex);
  if (!known.contains(rdma_device)) known[rdma_device] = ask_for_direct_address(rdma_device);
  return known[rdma_device];
}

std::string address_toward(const Gpu& gpu, const std::string& rdma_device) {
  const std::string direct = direct_address_of(rdma_device, gpu);
  return direct.empty() ? host::PciTree::of_this_host().address_of(rdma_device) : direct;
}

// Other processes move the count too, so two trials of three decide.
bool moves_to_host(const Options& trial, ibv_pd& pd, const std::string& file) {
  constexpr uint64_t kBytes = 8 * kMiB;
  int moves = 0;
  for (int turn = 0; turn < 3; ++turn) {
    const Buffer buffer(kBytes, trial);
    const uint64_t before = host::read_number(file).value_or(0);
    const verbs::Mr region = buffer.register_on(pd, IBV_ACCESS_LOCAL_WRITE);
    moves += host::read_number(file) >= before + kBytes ? 1 : 0;
  }
  return moves >= 2;
}

/// Why that way does not work; empty if it does.
std::string try_registration(const Options& trial, ibv_pd& pd) {
  const Gpu& gpu = *trial.gpu;
  const std::string host_bytes = trial.is_dmabuf() ? gpu.driver->host_bytes_file(gpu) : "";
  if (trial.gpu_registration == GpuRegistration::direct &&
      direct_address_of(ibv_get_device_name(pd.context->device), gpu).empty())
    return "the port has none for this GPU, or rdma-core is older than 54";
  if (!host_bytes.empty() && !gpu.dmabuf_obstacle.empty()) return gpu.dmabuf_obstacle;
  const Buffer buffer(1, trial);
  try {
    buffer.register_on(pd, IBV_ACCESS_LOCAL_WRITE);
  } catch (const Error& error) {
    const std::string obstacle =
        trial.is_dmabuf() ? dmabuf_obstacle(gpu, pd) : peer_memory_obstacle(gpu);
    return fmt::format("{} ({}: {})", obstacle.empty() ? "it is there, but failed" : obstacle,
                       error.fault().call, error.fault().status);
  }
  if (!host::read_number(host_bytes) || !moves_to_host(trial, pd, host_bytes)) return "";
  return "the driver has no peer-to-peer path to the port, and moves it into the host's memory";
}

}  // namespace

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
        path_between(of_kind, rdma_device).distance < path_between(*nearest, rdma_device).distance)
      nearest = &of_kind;
  }
  return nearest;
}

const Gpu& choose_gpu(const Place& place, const std::string& rdma_device,
                      std::span<const std::string> devices_in_run) {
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
  if (!place.index && place.address.empty()) {
    const host::PciTree& tree = host::PciTree::of_this_host();
    std::map<std::string, std::string> rivals;
    for (const auto& [device, address] : tree.rdma_devices) {
      if (devices_in_run.size() < 2 || std::ranges::count(devices_in_run, device) > 0)
        rivals[device] = address_toward(gpus.front(), device);
    }
    rivals[rdma_device] = address_toward(gpus.front(), rdma_device);
    return gpus[tree.nearest(addresses, rivals, rdma_device)];
  }
  throw unsupported_error(
      fmt::format("there is no GPU {}:{}", place.kind,
                  place.index ? std::to_string(*place.index) : place.address),
      fmt::format("this process sees {}", fmt::join(listed, ", ")),
      fmt::format("name one of those; --memory {} takes the one nearest the port", place.kind));
}

GpuPath path_between(const Gpu& gpu, const std::string& rdma_device,
                     std::optional<GpuRegistration> way) {
  const host::PciTree& tree = host::PciTree::of_this_host();
  const std::string own = tree.address_of(rdma_device);
  const bool is_ordinary = way == GpuRegistration::dmabuf || way == GpuRegistration::peermem;
  const std::string address = is_ordinary ? own : address_toward(gpu, rdma_device);
  const host::Distance distance = tree.distance(address, gpu.address);
  if (!gpu.is_coherent || address != own)
    return {distance, host::links_between(address, gpu.address), address, address != own};
  // The GPU's own PCIe link then carries none of it.
  const bool is_near = distance < host::Distance::sys;
  return {is_near ? host::Distance::c2c : distance, host::links_above(own), own};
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
GpuRegistration find_registration(const Options& options, ibv_pd& pd,
                                  const std::function<void(std::string)>& warn) {
  using Way = GpuRegistration;
  constexpr std::array kWords{"", "dma-buf", "peer memory", "Data Direct"};
  const Gpu& gpu = *options.gpu;
  const std::string device = ibv_get_device_name(pd.context->device);
  const std::string host_bytes = gpu.driver->host_bytes_file(gpu);
  const Way asked = options.gpu_registration.value_or(Way::automatic);
  std::vector ways{Way::dmabuf, Way::peermem};
  if (!host_bytes.empty()) std::ranges::reverse(ways);
  if (!options.avoids_direct && !direct_address_of(device, gpu).empty())
    ways.insert(ways.begin(), Way::direct);
  if (asked != Way::automatic) ways = {asked};
  std::vector<std::string> reasons;
  for (const Way way : ways) {
    const std::string obstacle =
        try_registration({.place = options.place, .gpu_registration = way, .gpu = &gpu}, pd);
    if (!obstacle.empty()) {
      reasons.push_back(fmt::format("{}: {}", kWords.at(static_cast<size_t>(way)), obstacle));
      continue;
    }
    if (ways.front() == Way::direct && way != Way::direct)
      warn(fmt::format("{} goes without what NCCL would use, {}", device, reasons.front()));
    if (way == Way::dmabuf && !host_bytes.empty() && !host::read_number(host_bytes))
      warn(fmt::format("without {}, nothing shows that the memory stays on the GPU", host_bytes));
    return way;
  }
  throw unsupported_error(
      fmt::format("{} cannot register the memory of {}", device, gpu.label()),
      fmt::format("{}", fmt::join(reasons, "; ")),
      fmt::format(
          "{}{}",
          asked == GpuRegistration::automatic ? "" : "leave the way of registering open; or ",
          gpu.driver->peer_memory_remedy()));
}

}  // namespace rdmascope::memory
