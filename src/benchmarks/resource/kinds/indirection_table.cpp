#include "benchmarks/resource/kinds/work_queue.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Tables of one entry, which all name the same work queue.
class IndirectionTables : public Maker {
 public:
  explicit IndirectionTables(const Station& station) : Maker(station), work_queues_(station) {
    work_queues_.aim(0);
    wq_ = verbs::own<Wq>(work_queues_.create(), "create a work queue", "ibv_create_wq");
    entry_ = wq_.get();
  }

  ibv_rwq_ind_table* create() {
    return ibv_create_rwq_ind_table(station().context(), &attributes_);
  }
  static int destroy(ibv_rwq_ind_table* table) { return ibv_destroy_rwq_ind_table(table); }
  static uint32_t handle_of(const ibv_rwq_ind_table& table) { return table.ind_tbl_handle; }

 private:
  using Wq = Handle<ibv_wq, WorkQueues::destroy>;

  WorkQueues work_queues_;
  Wq wq_;
  ibv_wq* entry_ = nullptr;
  ibv_rwq_ind_table_init_attr attributes_{.log_ind_tbl_size = 0, .ind_tbl = &entry_};
};

uint64_t most_tables(const ibv_device_attr_ex& device) {
  return device.rss_caps.max_rwq_indirection_tables;
}

}  // namespace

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
