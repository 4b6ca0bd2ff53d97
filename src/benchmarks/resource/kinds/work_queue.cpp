#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Receive work queues of --entries slots, on one CQ.
class WorkQueues : public Factory {
 public:
  explicit WorkQueues(const ThreadSetup& setup)
      : Factory(setup), cq_(verbs::create_cq(*setup.context(), 1)) {}

  // Anew each time, since the call rounds the size up in place.
  void set_arguments(size_t /*index*/) {
    attributes_ = {.wq_type = IBV_WQT_RQ,
                   .max_wr = setup().options.entries,
                   .max_sge = 1,
                   .pd = setup().pd(),
                   .cq = cq_.get()};
  }
  ibv_wq* create() { return ibv_create_wq(setup().context(), &attributes_); }
  static int destroy(ibv_wq* wq) { return ibv_destroy_wq(wq); }

 private:
  verbs::Cq cq_;
  ibv_wq_init_attr attributes_{};
};

/// Tables of one entry, which all name the same work queue.
class IndirectionTables : public Factory {
 public:
  explicit IndirectionTables(const ThreadSetup& setup) : Factory(setup), work_queues_(setup) {
    work_queues_.set_arguments(0);
    wq_ = verbs::own<Wq>(work_queues_.create(), "create a work queue", kWorkQueue.create_call);
    entry_ = wq_.get();
  }

  ibv_rwq_ind_table* create() { return ibv_create_rwq_ind_table(setup().context(), &attributes_); }
  static int destroy(ibv_rwq_ind_table* table) { return ibv_destroy_rwq_ind_table(table); }
  static uint32_t handle_of(const ibv_rwq_ind_table& table) { return table.ind_tbl_handle; }

 private:
  using Wq = Handle<ibv_wq, WorkQueues::destroy>;

  WorkQueues work_queues_;
  Wq wq_;
  ibv_wq* entry_ = nullptr;
  ibv_rwq_ind_table_init_attr attributes_{.log_ind_tbl_size = 0, .ind_tbl = &entry_};
};

uint64_t most_work_queues(const ibv_device_attr_ex& device) { return device.max_wq_type_rq; }
uint64_t most_tables(const ibv_device_attr_ex& device) {
  return device.rss_caps.max_rwq_indirection_tables;
}

}  // namespace

const Kind kWorkQueue{.name = "wq",
                      .noun = "work queue",
                      .create_call = {"ibv_create_wq", CallKind::pins_memory},
                      .destroy_call = "ibv_destroy_wq",
                      .make_pool = make_pool_of<WorkQueues>,
                      .limit = {"max_wq_type_rq", most_work_queues},
                      .is_queue = true};

const Kind kIndirectionTable{
    .name = "rqit",
    .noun = "receive indirection table",
    .create_call = "ibv_create_rwq_ind_table",
    .destroy_call = "ibv_destroy_rwq_ind_table",
    .make_pool = make_pool_of<IndirectionTables>,
    .limit = {"max_rwq_indirection_tables", most_tables},
    .raw_destroy = {{UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY,
                     UVERBS_ATTR_DESTROY_RWQ_IND_TBL_HANDLE}}};

}  // namespace rdmascope::benchmarks::resource
