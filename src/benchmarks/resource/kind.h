#pragma once

#include <memory>

#include "benchmarks/resource/options.h"
#include "benchmarks/resource/raw_ioctl.h"

namespace rdmascope::benchmarks::resource {

class Pool;
struct ThreadSetup;

/// The most objects of a kind that a device declares.
struct DeviceLimit {
  std::string_view name;
  uint64_t (*read)(const ibv_device_attr_ex& device) = nullptr;
};

/// What is known of a kind of object. They are defined in kinds/.
struct Kind {
  std::string_view name;
  std::string_view noun;
  Call create_call{""};
  Call destroy_call{""};
  /// Makes what the objects rest on. Throws.
  std::unique_ptr<Pool> (*make_pool)(ThreadSetup setup);
  DeviceLimit limit;
  /// Set if --destroy ioctl can destroy it.
  std::optional<DestroyMethod> raw_destroy;
  /// The files that one object holds open.
  uint64_t descriptors = 0;
  bool is_queue = false;
  bool is_memory = false;
  /// It changes regions that exist already, as --change says.
  bool changes_regions = false;
  /// Only the kernel's list of a whole context's handles shows an object's handle.
  bool hides_handles = false;
  bool needs_device = true;
  /// What --devx makes of it, if it heeds that.
  const Kind* with_devx = nullptr;
  /// Set if its context is not an ordinary one. Throws.
  verbs::Context (*open)(ibv_device& device) = nullptr;
};

extern const Kind kProtectionDomain, kMemoryRegion, kReregistration, kDeviceContext, kMemoryWindow,
    kCompletionChannel, kCompletionQueue, kDevxCompletionQueue, kQueuePair, kSharedReceiveQueue,
    kXrcDomain, kWorkQueue, kIndirectionTable, kAddressHandle, kFlowRule, kCmId, kNoop;

/// What KIND can be. The first is "all", which stands for every kind that needs a device.
std::vector<std::string> kind_names();
std::vector<std::string> names_in_all();
/// One of names_in_all(), or null.
const Kind* find_kind(std::string_view name);

/// Not for "all".
const Kind& kind_of(const Options& options);

}  // namespace rdmascope::benchmarks::resource
