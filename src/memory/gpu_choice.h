#pragma once

#include "host/pci_tree.h"
#include "memory/source.h"

namespace rdmascope::memory {

/// The GPU that `place` names, or the one nearest the device. Throws an unsupported error if there
/// is none.
const Gpu& choose_gpu(const Place& place, const std::string& rdma_device);
host::Distance distance_between(const Gpu& gpu, const std::string& rdma_device);

// Why that way of registering cannot work, or nothing. Neither touches the GPU's memory.
std::string dmabuf_obstacle(const Gpu& gpu, ibv_pd& pd);
std::string peer_memory_obstacle(const Gpu& gpu);

/// The first way that the options allow, and in which a trial buffer of their GPU registers on this
/// device. Throws an unsupported error, with what stands in each one's way, if there is none.
GpuRegistration find_registration(const Options& options, ibv_pd& pd);

}  // namespace rdmascope::memory
