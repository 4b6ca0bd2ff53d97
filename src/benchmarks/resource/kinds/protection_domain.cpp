#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

class ProtectionDomains : public Factory {
 public:
  using Factory::Factory;

  ibv_pd* create() const { return ibv_alloc_pd(setup().context()); }
  static int destroy(ibv_pd* pd) { return ibv_dealloc_pd(pd); }
  static uint32_t handle_of(const ibv_pd& pd) { return pd.handle; }
};

}  // namespace

const Kind kProtectionDomain{
    .name = "pd",
    .noun = "protection domain",
    .create_call = "ibv_alloc_pd",
    .destroy_call = "ibv_dealloc_pd",
    .make_pool = make_pool_of<ProtectionDomains>,
    .limit = {"max_pd", read_limit<&ibv_device_attr::max_pd>},
    .raw_destroy = {{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, UVERBS_ATTR_DESTROY_PD_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
