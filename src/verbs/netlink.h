#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

// What only RDMA netlink tells about a device. None of it needs the device open. These throw.
namespace rdmascope::verbs {

/// None if libibverbs has had to do without netlink. This one does not throw.
std::optional<uint32_t> netlink_index_of(ibv_device& device);

/// What sysfs has as hw_counters, but fresh, and in any network namespace.
std::map<std::string, uint64_t> read_driver_counters(uint32_t device_index, uint8_t port);

/// The driver's number in the kernel's `rdma_driver_id`, which every uverbs ioctl must carry.
uint32_t driver_id_of(ibv_device& device);

/// The number of the port's network interface; 0 if it has none in this namespace.
uint32_t interface_index_of(ibv_device& device, uint8_t port);

/// How many objects all programs and the kernel hold, by the names in `rdma resource show`.
using ObjectCounts = std::map<std::string, uint64_t>;
ObjectCounts count_objects(ibv_device& device);

}  // namespace rdmascope::verbs
