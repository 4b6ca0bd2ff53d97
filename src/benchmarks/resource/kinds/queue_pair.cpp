#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// RC QPs with --entries slots each way, on one CQ. They stay in the reset state.
class QueuePairs : public Maker {
 public:
  explicit QueuePairs(const Station& station)
      : Maker(station), cq_(verbs::create_cq(*station.context(), 1)) {
    station.workbench->require_within("entries", station.options.entries, "max_qp_wr",
                                      station.port().limits.max_qp_wr);
  }

  // Anew each time, since the call rounds the sizes up in place.
  void aim(size_t /*index*/) {
    const uint32_t entries = station().options.entries;
    attributes_ = {.send_cq = cq_.get(),
                   .recv_cq = cq_.get(),
                   .cap = {entries, entries, 1, 1, 0},
                   .qp_type = IBV_QPT_RC};
  }
  ibv_qp* create() { return ibv_create_qp(station().pd(), &attributes_); }
  static int destroy(ibv_qp* qp) { return ibv_destroy_qp(qp); }

 private:
  verbs::Cq cq_;
  ibv_qp_init_attr attributes_{};
};

}  // namespace

const Kind kQueuePair{.name = "qp",
                      .noun = "queue pair",
                      .create_call = "ibv_create_qp",
                      .destroy_call = "ibv_destroy_qp",
                      .make_pool = make_pool_of<QueuePairs>,
                      .limit = {"max_qp", read_limit<&ibv_device_attr::max_qp>},
                      .is_queue = true};

}  // namespace rdmascope::benchmarks::resource
