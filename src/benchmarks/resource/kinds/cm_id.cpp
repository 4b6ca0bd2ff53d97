#include "benchmarks/resource/pool.h"
#include "cm/handles.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Ids on one event channel, bound to nothing.
class CmIds : public Factory {
 public:
  using Factory::Factory;

  rdma_cm_id* create() const {
    rdma_cm_id* id = nullptr;
    return rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP) == 0 ? id : nullptr;
  }
  static int destroy(rdma_cm_id* id) { return rdma_destroy_id(id); }

 private:
  cm::EventChannel channel_ = cm::create_event_channel();
};

}  // namespace

const Kind kCmId{.name = "cmid",
                 .noun = "connection id",
                 .create_call = "rdma_create_id",
                 .destroy_call = "rdma_destroy_id",
                 .make_pool = make_pool_of<CmIds>};

}  // namespace rdmascope::benchmarks::resource
