#pragma once

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include <functional>

#include "benchmarks/resource/kind.h"
#include "verbs/endpoint.h"

namespace rdmascope::benchmarks::resource {

/// A context and a PD, opened for one measurement: a raw ioctl leaves the library's view of a
/// context out of date, so none is ever used again.
struct OpenedDevice {
  OpenedDevice(const Options& options, const verbs::Endpoint& chosen);

  /// Throws an unsupported error if `option` asks for more than the device's `limit_name` allows.
  void require_within(std::string_view option, uint64_t asked, std::string_view limit_name,
                      uint64_t most) const;
  /// Handles of the context's live objects of one type: all of them, up to 16,383. Throws.
  std::vector<uint32_t> list_handles(uint16_t object) const;

  verbs::Endpoint endpoint;
  verbs::ListedDevice device;
  verbs::Context context;
  verbs::Pd pd;
  ibv_device_attr_ex attributes{};
  /// Known only under --destroy ioctl.
  uint32_t driver_id = 0;
};

/// One ioctl that bypasses libibverbs, built beforehand so that sending it can be timed alone.
class RawRequest {
 public:
  RawRequest(const OpenedDevice& opened, uint16_t object, uint16_t method);

  /// `data` is a handle, a value or an address; `length` is 0 for a handle.
  void add(uint16_t attribute, uint64_t data, uint16_t length = 0);
  /// 0, or -1 with errno set.
  int send() { return ioctl(descriptor_, RDMA_VERBS_IOCTL, bytes_.data()); }

 private:
  static constexpr size_t kMostAttributes = 3;
  ib_uverbs_ioctl_hdr& header() { return *reinterpret_cast<ib_uverbs_ioctl_hdr*>(bytes_.data()); }

  int descriptor_;
  alignas(ib_uverbs_ioctl_hdr) std::array<
      std::byte, sizeof(ib_uverbs_ioctl_hdr) + kMostAttributes * sizeof(ib_uverbs_attr)> bytes_{};
};

/// What kept one more object from being made.
struct ReachedLimit {
  std::string name;  // "RLIMIT_MEMLOCK", "max_qp"
  std::string cause;
  std::string remedy;
};

/// The limit behind `refusal`, judged while the `held` objects are still alive. Nothing if the
/// refusal is not that of a limit.
std::optional<ReachedLimit> find_limit(const Fault& refusal, uint64_t held, const Options& options,
                                       const OpenedDevice& opened);

/// Throws unless the host has the memory for all threads' buffers, `regions` regions in all.
void require_region_memory(const Options& options, uint64_t regions);

/// What creation leaves of the memory that is free now, so that the kernel need not kill a process:
/// many objects take kernel memory that no limit covers.
uint64_t choose_memory_reserve();
/// Throws once the host's memory is down to `reserve`. It reads files, so call it seldom.
void require_memory_reserve(uint64_t reserve);

/// Puts --memlock and --drop-ipc-lock in force while it lives: for the calling thread, and the
/// threads and processes that it starts. Later runs of a plan get the old settings back.
class ScopedLockLimit {
 public:
  explicit ScopedLockLimit(const Options& options);

 private:
  std::optional<Finally<std::function<void()>>> restore_limit_;
  std::optional<Finally<std::function<void()>>> restore_capability_;
};

}  // namespace rdmascope::benchmarks::resource
