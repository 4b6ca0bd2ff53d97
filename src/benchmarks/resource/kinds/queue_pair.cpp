#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// RC QPs with --entries slots each way, on one CQ. They stay in the reset state.
class QueuePairs : public Factory {
 public:
  explicit QueuePairs(const ThreadSetup& setup)
      : Factory(setup), cq_(verbs::create_cq(*setup.context(), 1)) {
    setup.require_entries_within("max_qp_wr", setup.port().limits.max_qp_wr);
  }

  // Anew each time, since the call rounds the sizes up in place.
  void set_arguments(size_t /*index*/) {
    const uint32_t entries = setup().options.entries;
    attributes_ = {.send_cq = cq_.get(),
                   .recv_cq = cq_.get(),
                   .cap = {entries, entries, 1, 1, 0},
                   .qp_type = IBV_QPT_RC};
  }
  ibv_qp* create() { return ibv_create_qp(setup().pd(), &attributes_); }
  static int destroy(ibv_qp* qp) { return ibv_destroy_qp(qp); }

 private:
  verbs::Cq cq_;
  ibv_qp_init_attr attributes_{};
};

}  // namespace

const Kind kQueuePair{.name = "qp",
                      .noun = "queue pair",
                      .create_call = calls::kCreateQp,
                      .destroy_call = "ibv_destroy_qp",
                      .make_pool = make_pool_of<QueuePairs>,
                      .limit = {"max_qp", read_limit<&ibv_device_attr::max_qp>},
                      .is_queue = true};

}  // namespace rdmascope::benchmarks::resource
