#include "benchmarks/resource/kinds/work_queue.h"

namespace rdmascope::benchmarks::resource {
namespace {

uint64_t most_work_queues(const ibv_device_attr_ex& device) { return device.max_wq_type_rq; }

}  // namespace

const Kind kWorkQueue{.name = "wq",
                      .noun = "work queue",
                      .create_call = "ibv_create_wq",
                      .destroy_call = "ibv_destroy_wq",
                      .make_pool = make_pool_of<WorkQueues>,
                      .limit = {"max_wq_type_rq", most_work_queues},
                      .is_queue = true};

}  // namespace rdmascope::benchmarks::resource
