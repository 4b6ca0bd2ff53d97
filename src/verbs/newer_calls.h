#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "base/error.h"
#include "host/library.h"

// The calls that came after rdma-core 22, which RHEL 8.0 has. They are looked up when the program
// starts, so that it loads on such a host, where they are null. The headers' inline functions and
// macros hide some of them, as ibv_reg_mr does, so a test checks the program's symbols.
namespace rdmascope::verbs::newer {

template <typename Function>
struct NewerCall {
  NewerCall(const char* its_name, int its_release)
      : name(its_name), release(its_release), function(host::loaded_function<Function>(its_name)) {}

  explicit operator bool() const { return function != nullptr; }
  /// Only where it is there.
  auto operator()(auto... arguments) const { return function(arguments...); }

  /// Throws an unsupported error unless it is there.
  void require(const std::string& purpose) const {
    if (function != nullptr) return;
    throw unsupported_error(purpose + " needs " + name,
                            "this host's rdma-core is older than " + std::to_string(release),
                            "upgrade libibverbs and librdmacm, or install the adapter vendor's");
  }

  const char* name;
  int release;
  Function* function;
};

#define RDMASCOPE_NEWER(function, release) NewerCall<decltype(function)>(#function, release)
inline const auto kEstablish = RDMASCOPE_NEWER(rdma_establish, 23);
inline const auto kInitQpAttr = RDMASCOPE_NEWER(rdma_init_qp_attr, 23);
inline const auto kQpToQpEx = RDMASCOPE_NEWER(ibv_qp_to_qp_ex, 24);
inline const auto kRegMrIova2 = RDMASCOPE_NEWER(ibv_reg_mr_iova2, 28);
inline const auto kGetDeviceIndex = RDMASCOPE_NEWER(ibv_get_device_index, 30);
inline const auto kQueryEce = RDMASCOPE_NEWER(ibv_query_ece, 31);
inline const auto kSetEce = RDMASCOPE_NEWER(ibv_set_ece, 31);
inline const auto kGetRemoteEce = RDMASCOPE_NEWER(rdma_get_remote_ece, 31);
inline const auto kSetLocalEce = RDMASCOPE_NEWER(rdma_set_local_ece, 31);
inline const auto kQueryGidTable = RDMASCOPE_NEWER(_ibv_query_gid_table, 32);
inline const auto kRegDmabufMr = RDMASCOPE_NEWER(ibv_reg_dmabuf_mr, 34);
inline const auto kQueryQpDataInOrder = RDMASCOPE_NEWER(ibv_query_qp_data_in_order, 36);
#undef RDMASCOPE_NEWER

// Debian 12's headers do not declare it.
inline const NewerCall<int(ibv_context*, uint32_t, uint64_t*)> kQueryPortSpeed(
    "ibv_query_port_speed", 62);

}  // namespace rdmascope::verbs::newer
