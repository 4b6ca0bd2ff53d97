#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

class SharedReceiveQueues : public Factory {
 public:
  explicit SharedReceiveQueues(const ThreadSetup& setup) : Factory(setup) {
    setup.require_entries_within("max_srq_wr", setup.port().limits.max_srq_wr);
  }

  // Anew each time, since the call rounds the size up in place.
  void set_arguments(size_t /*index*/) {
    attributes_ = {.attr = {.max_wr = setup().options.entries, .max_sge = 1}};
  }
  ibv_srq* create() { return ibv_create_srq(setup().pd(), &attributes_); }
  static int destroy(ibv_srq* srq) { return ibv_destroy_srq(srq); }

 private:
  ibv_srq_init_attr attributes_{};
};

}  // namespace

const Kind kSharedReceiveQueue{.name = "srq",
                               .noun = "shared receive queue",
                               .create_call = calls::kCreateSrq,
                               .destroy_call = "ibv_destroy_srq",
                               .make_pool = make_pool_of<SharedReceiveQueues>,
                               .limit = {"max_srq", read_limit<&ibv_device_attr::max_srq>},
                               .is_queue = true};

}  // namespace rdmascope::benchmarks::resource
