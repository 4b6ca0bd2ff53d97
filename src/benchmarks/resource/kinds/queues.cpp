#include "benchmarks/resource/pool.h"
#include "datapath/transport.h"
#include "verbs/queue_pair.h"

namespace rdmascope::benchmarks::resource {
namespace {

// A call that rounds its sizes up in place gets its attributes anew each time.

/// CQs of --entries entries, on one completion channel.
class CompletionQueues : public Factory {
 public:
  explicit CompletionQueues(const ThreadSetup& setup) : Factory(setup) {
    setup.require_entries_within("max_cqe", setup.port().limits.max_cqe);
  }

  ibv_cq* create() const {
    return ibv_create_cq(setup().context(), entries_, nullptr, channel_.get(), 0);
  }
  static int destroy(ibv_cq* cq) { return ibv_destroy_cq(cq); }

 private:
  int entries_ = static_cast<int>(setup().options.entries);
  verbs::CompletionChannel channel_ = verbs::own<verbs::CompletionChannel>(
      ibv_create_comp_channel(setup().context()), "create a completion channel",
      "ibv_create_comp_channel");
};

/// QPs of the port's usual transport, with --entries slots each way, on one CQ. They stay in the
/// reset state.
class QueuePairs : public Factory {
 public:
  explicit QueuePairs(const ThreadSetup& setup) : Factory(setup) {
    setup.require_entries_within("max_qp_wr", setup.port().limits.max_qp_wr);
  }

  ibv_qp* create() const { return verbs::try_create_qp(*setup().pd(), shape_); }
  static int destroy(ibv_qp* qp) { return ibv_destroy_qp(qp); }

 private:
  verbs::Cq cq_ = verbs::create_cq(*setup().context(), 1);
  const datapath::Transport& transport_ = datapath::default_transport_of(setup().port().provider());
  verbs::QpShape shape_{.type = transport_.qp_type,
                        .cq = cq_.get(),
                        .send_depth = setup().options.entries,
                        .receive_depth = setup().options.entries,
                        .operations = transport_.flags_for_sends()};
};

class SharedReceiveQueues : public Factory {
 public:
  explicit SharedReceiveQueues(const ThreadSetup& setup) : Factory(setup) {
    setup.require_entries_within("max_srq_wr", setup.port().limits.max_srq_wr);
  }

  void set_arguments(size_t /*index*/) {
    attributes_ = {.attr = {.max_wr = setup().options.entries, .max_sge = 1}};
  }
  ibv_srq* create() { return ibv_create_srq(setup().pd(), &attributes_); }
  static int destroy(ibv_srq* srq) { return ibv_destroy_srq(srq); }

 private:
  ibv_srq_init_attr attributes_{};
};

/// Receive work queues of --entries slots, on one CQ.
class WorkQueues : public Factory {
 public:
  using Factory::Factory;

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
  verbs::Cq cq_ = verbs::create_cq(*setup().context(), 1);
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

const Kind kCompletionQueue{.name = "cq",
                            .noun = "completion queue",
                            .create_call = calls::kCreateCq,
                            .destroy_call = "ibv_destroy_cq",
                            .make_pool = make_pool_of<CompletionQueues>,
                            .limit = {"max_cq", read_limit<&ibv_device_attr::max_cq>},
                            .is_queue = true,
                            .with_devx = &kDevxCompletionQueue};

const Kind kQueuePair{.name = "qp",
                      .noun = "queue pair",
                      .create_call = calls::kCreateQp,
                      .destroy_call = "ibv_destroy_qp",
                      .make_pool = make_pool_of<QueuePairs>,
                      .limit = {"max_qp", read_limit<&ibv_device_attr::max_qp>},
                      .is_queue = true};

const Kind kSharedReceiveQueue{.name = "srq",
                               .noun = "shared receive queue",
                               .create_call = calls::kCreateSrq,
                               .destroy_call = "ibv_destroy_srq",
                               .make_pool = make_pool_of<SharedReceiveQueues>,
                               .limit = {"max_srq", read_limit<&ibv_device_attr::max_srq>},
                               .is_queue = true};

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
