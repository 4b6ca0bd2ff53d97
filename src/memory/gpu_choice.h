#pragma once

#include "host/pci.h"
#include "memory/gpu.h"
#include "memory/source.h"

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

/// The GPU that `place` names, or the one nearest the device. Devices that have the same ones
/// nearest take them in turn: those of `devices_in_run`, or without several, all. Throws an
/// unsupported error if there is none.
const Gpu& choose_gpu(const Place& place, const std::string& rdma_device,
                      std::span<const std::string> devices_in_run = {});

/// The way that data takes between a port and a GPU.
struct GpuPath {
  host::Distance distance;
  std::vector<host::PcieLink> links;
  /// The PCI function by which it leaves the adapter, and whether that is the one of Data Direct.
  std::string address;
  bool is_direct = false;
};
GpuPath path_between(const Gpu& gpu, const std::string& rdma_device,
                     std::optional<GpuRegistration> way = {});

// Why that way of registering cannot work, or nothing. Neither touches the GPU's memory.
std::string dmabuf_obstacle(const Gpu& gpu, ibv_pd& pd);
std::string peer_memory_obstacle(const Gpu& gpu);

/// The first way that the options allow, and in which a trial buffer of their GPU registers on this
/// device and stays on the GPU. Throws an unsupported error, with what stands in each one's way, if
/// there is none.
GpuRegistration find_registration(const Options& options, ibv_pd& pd,
                                  const std::function<void(std::string)>& warn);

}  // namespace rdmascope::memory
