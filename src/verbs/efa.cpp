#include "verbs/efa.h"

#include <infiniband/efadv.h>

#include "host/library.h"

namespace rdmascope::verbs {
namespace {

// Headers name it from rdma-core 46 on.
constexpr uint32_t kEfaWrites = 1U << 3;

template <typename Function>
Function* efa_function(const char* name) {
  if (auto* found = host::function_of<Function>("libefa.so.1", name)) return found;
  throw unsupported_error(std::string("SRD needs ") + name, "libefa.so.1 is missing, or too old",
                          "install ibverbs-providers (libibverbs on RHEL), or use --qp-type ud");
}

}  // namespace

EfaAbilities query_efa(ibv_context& context) {
  efadv_device_attr attributes{};
  const auto query = efa_function<decltype(efadv_query_device)>("efadv_query_device");
  require(query(&context, &attributes, sizeof attributes), "read the EFA's abilities",
          "efadv_query_device");
  return {.reads = (attributes.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0,
          .writes = (attributes.device_caps & kEfaWrites) != 0,
          .largest_read_or_write = attributes.max_rdma_size};
}

ibv_qp* try_create_srd_qp(ibv_context& context, ibv_qp_init_attr_ex& attributes) {
  static const auto kCreate = efa_function<decltype(efadv_create_qp_ex)>("efadv_create_qp_ex");
  efadv_qp_init_attr srd{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  return kCreate(&context, &attributes, &srd, sizeof srd);
}

}  // namespace rdmascope::verbs
