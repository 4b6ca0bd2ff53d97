#pragma once

#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {

/// Receive work queues of --entries slots, on one CQ.
class WorkQueues : public Maker {
 public:
  explicit WorkQueues(const Station& station)
      : Maker(station), cq_(verbs::create_cq(*station.context(), 1)) {}

  // Anew each time, since the call rounds the size up in place.
  void aim(size_t /*index*/) {
    attributes_ = {.wq_type = IBV_WQT_RQ,
                   .max_wr = station().options.entries,
                   .max_sge = 1,
                   .pd = station().pd(),
                   .cq = cq_.get()};
  }
  ibv_wq* create() { return ibv_create_wq(station().context(), &attributes_); }
  static int destroy(ibv_wq* wq) { return ibv_destroy_wq(wq); }

 private:
  verbs::Cq cq_;
  ibv_wq_init_attr attributes_{};
};

}  // namespace rdmascope::benchmarks::resource
