#pragma once

#include <infiniband/verbs.h>

#include "base/error.h"
#include "base/handle.h"

namespace rdmascope::verbs {

using DeviceList = Handle<ibv_device*, ibv_free_device_list>;
using Context = Handle<ibv_context, ibv_close_device>;
using Pd = Handle<ibv_pd, ibv_dealloc_pd>;
using Mr = Handle<ibv_mr, ibv_dereg_mr>;
using CompletionChannel = Handle<ibv_comp_channel, ibv_destroy_comp_channel>;
using Cq = Handle<ibv_cq, ibv_destroy_cq>;
using Srq = Handle<ibv_srq, ibv_destroy_srq>;
using Qp = Handle<ibv_qp, ibv_destroy_qp>;
using Ah = Handle<ibv_ah, ibv_destroy_ah>;

/// Takes what `call` returned, or throws "could not <action>" with its errno:
///
///     auto pd = own<Pd>(ibv_alloc_pd(context), "allocate a protection domain", "ibv_alloc_pd");
template <typename Owner>
Owner own(typename Owner::pointer object, const char* action, Call call) {
  if (object == nullptr) {
    const int error_number = errno;
    throw call_error(std::string("could not ") + action, call, error_number);
  }
  return Owner(object);
}

/// The same for a verbs or rdma_cm call that returns 0 on success.
inline void require(int returned, const char* action, Call call) {
  if (returned != 0) {
    const int error_number = error_number_of(returned);
    throw call_error(std::string("could not ") + action, call, error_number);
  }
}

inline Pd allocate_pd(ibv_context& context) {
  return own<Pd>(ibv_alloc_pd(&context), "allocate a protection domain", "ibv_alloc_pd");
}

inline Cq create_cq(ibv_context& context, int entries, ibv_comp_channel* channel = nullptr) {
  return own<Cq>(ibv_create_cq(&context, entries, nullptr, channel, 0), "create a completion queue",
                 calls::kCreateCq);
}

}  // namespace rdmascope::verbs
