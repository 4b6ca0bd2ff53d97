#pragma once

#include "verbs/handles.h"

namespace rdmascope::verbs {

/// Soft-iWARP's provider mistakes a queue that is mapped at offset 0x90000 for one that failed, and
/// the kernel offers that offset again and again: a context then holds only about 70 small QPs.
/// This gives a CQ that lies across the offset, to make before the queues and keep while more are
/// made. It is null on any other device, or if it cannot be made.
inline Cq cover_bad_queue_offset(ibv_context& context) {
  constexpr uint32_t kSoftIwarpVendor = 0x626d74;
  constexpr int kEntriesInAMebibyte = 32'768;
  ibv_device_attr device{};
  if (context.device->transport_type != IBV_TRANSPORT_IWARP ||
      ibv_query_device(&context, &device) != 0 || device.vendor_id != kSoftIwarpVendor) {
    return nullptr;
  }
  return Cq(ibv_create_cq(&context, kEntriesInAMebibyte, nullptr, nullptr, 0));
}

}  // namespace rdmascope::verbs
