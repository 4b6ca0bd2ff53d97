#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdint>
#include <vector>

// Requests to the kernel's uverbs interface that bypass libibverbs.
namespace rdmascope::benchmarks::resource {

/// The kernel's numbers for destroying one type of object.
struct DestroyMethod {
  uint16_t object;
  uint16_t method;
  uint16_t handle_attribute;
};

/// One ioctl, built beforehand so that sending it can be timed alone.
class RawRequest {
 public:
  RawRequest(const ibv_context& context, uint32_t driver_id, uint16_t object, uint16_t method);

  /// `data` is a handle, a value or an address; `length` is 0 for a handle.
  void add(uint16_t attribute, uint64_t data, uint16_t length = 0);
  /// 0, or -1 with errno set.
  int send() { return ioctl(descriptor_, RDMA_VERBS_IOCTL, bytes_.data()); }

 private:
  static constexpr size_t kMostAttributes = 3;

  int descriptor_;
  ib_uverbs_ioctl_hdr& header() { return *reinterpret_cast<ib_uverbs_ioctl_hdr*>(bytes_.data()); }
  alignas(ib_uverbs_ioctl_hdr) std::array<
      std::byte, sizeof(ib_uverbs_ioctl_hdr) + kMostAttributes * sizeof(ib_uverbs_attr)> bytes_{};
};

/// Handles of the context's live objects of one type: all of them, up to 16,383. Throws.
std::vector<uint32_t> list_handles(const ibv_context& context, uint32_t driver_id, uint16_t object);

}  // namespace rdmascope::benchmarks::resource
