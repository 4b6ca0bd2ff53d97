#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "host/limits.h"
#include "memory/buffer.h"
#include "ports/common_options.h"
#include "profile/profiler.h"
#include "verbs/memory_region.h"

namespace rdmascope::benchmarks::resource {

enum class Contexts { shared, each };
enum class Pages { shared, dedicated };
enum class Destroy { verbs, ioctl, crash };
enum class Change { access, pd, translation };

/// After `all` come those of kKinds, in order.
enum class KindIndex : size_t { all };

struct Options {
  KindIndex kind{};
  uint64_t count = 100;
  uint64_t iterations = 1;
  uint32_t warm_up = 1;
  Contexts contexts = Contexts::shared;
  Destroy destroy = Destroy::verbs;
  uint32_t entries = 4;
  bool devx = false;
  Change change = Change::access;

  uint64_t size = host::page_size();
  Pages pages = Pages::shared;
  bool keep_memory = false;
  memory::Options memory;
  verbs::RegistrationOptions registration;

  std::optional<uint64_t> memlock;
  bool drop_ipc_lock = false;
  std::optional<Duration> interval;
  bool pause = false;
  profile::Options profile;
  CommonOptions common;

  void describe(options::Table& table);
  /// Those that only the kinds of memory region heed.
  void describe_memory(options::Table& table);
  /// Throws a usage error.
  void validate() const;

  bool seeks_ceiling() const { return count == options::kMax; }
};

class Pool;
struct ThreadSetup;

/// The most objects of a kind that a device declares.
struct DeviceLimit {
  std::string_view name;
  uint64_t (*read)(const ibv_device_attr_ex& device) = nullptr;
};

/// The kernel's numbers for destroying one type of object.
struct DestroyMethod {
  uint16_t object;
  uint16_t method;
  uint16_t handle_attribute;
};

verbs::Context open_ordinary_context(ibv_device& device);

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
  /// Opens its context. Throws.
  verbs::Context (*open)(ibv_device& device) = open_ordinary_context;
};

extern const Kind kProtectionDomain, kMemoryRegion, kReregistration, kDeviceContext, kMemoryWindow,
    kCompletionChannel, kCompletionQueue, kDevxCompletionQueue, kQueuePair, kSharedReceiveQueue,
    kXrcDomain, kWorkQueue, kIndirectionTable, kAddressHandle, kFlowRule, kCmId, kNoop;

inline constexpr auto kKinds = std::to_array(
    {&kDeviceContext, &kProtectionDomain, &kMemoryRegion, &kReregistration, &kMemoryWindow,
     &kCompletionChannel, &kCompletionQueue, &kQueuePair, &kSharedReceiveQueue, &kAddressHandle,
     &kCmId, &kXrcDomain, &kWorkQueue, &kIndirectionTable, &kFlowRule, &kNoop});

/// "all" stands for every kind that needs a device.
inline std::vector<std::string> names_in_all() {
  std::vector<std::string> names;
  for (const Kind* kind : kKinds) {
    if (kind->needs_device) names.emplace_back(kind->name);
  }
  return names;
}

/// Not for "all".
inline const Kind& kind_of(const Options& options) {
  if (options.kind == KindIndex::all) throw usage_error("'all' is not one kind", "name a kind");
  const Kind& kind = *kKinds.at(static_cast<size_t>(options.kind) - 1);
  return options.devx && kind.with_devx != nullptr ? *kind.with_devx : kind;
}

}  // namespace rdmascope::benchmarks::resource
