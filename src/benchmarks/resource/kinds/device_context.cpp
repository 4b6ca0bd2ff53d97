#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

class DeviceContexts : public Maker {
 public:
  using Maker::Maker;

  ibv_context* create() const { return ibv_open_device(&station().workbench->device.get()); }
  static int destroy(ibv_context* context) { return ibv_close_device(context); }
};

}  // namespace

const Kind kDeviceContext{.name = "uctx",
                          .noun = "device context",
                          .create_call = "ibv_open_device",
                          .destroy_call = "ibv_close_device",
                          .make_pool = make_pool_of<DeviceContexts>,
                          .descriptors = 2};

}  // namespace rdmascope::benchmarks::resource
