#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Windows of type 2, never bound.
class MemoryWindows : public Factory {
 public:
  using Factory::Factory;

  ibv_mw* create() const { return ibv_alloc_mw(setup().pd(), IBV_MW_TYPE_2); }
  static int destroy(ibv_mw* window) { return ibv_dealloc_mw(window); }
  static uint32_t handle_of(const ibv_mw& window) { return window.handle; }
};

}  // namespace

const Kind kMemoryWindow{
    .name = "mw",
    .noun = "memory window",
    .create_call = "ibv_alloc_mw",
    .destroy_call = "ibv_dealloc_mw",
    .make_pool = make_pool_of<MemoryWindows>,
    .limit = {"max_mw", read_limit<&ibv_device_attr::max_mw>},
    .raw_destroy = {{UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, UVERBS_ATTR_DESTROY_MW_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
