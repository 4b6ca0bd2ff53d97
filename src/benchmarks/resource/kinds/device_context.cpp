#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

class DeviceContexts : public Factory {
 public:
  using Factory::Factory;

  ibv_context* create() const { return ibv_open_device(&setup().opened->device.get()); }
  static int destroy(ibv_context* context) { return ibv_close_device(context); }
};

}  // namespace

const Kind kDeviceContext{.name = "uctx",
                          .noun = "device context",
                          .create_call = calls::kOpenDevice,
                          .destroy_call = "ibv_close_device",
                          .make_pool = make_pool_of<DeviceContexts>,
                          .descriptors = 2};

}  // namespace rdmascope::benchmarks::resource
