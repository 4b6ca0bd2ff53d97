#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// CQs of --entries entries, on one completion channel.
class CompletionQueues : public Factory {
 public:
  explicit CompletionQueues(const ThreadSetup& setup)
      : Factory(setup),
        entries_(static_cast<int>(setup.options.entries)),
        channel_(verbs::own<verbs::CompletionChannel>(ibv_create_comp_channel(setup.context()),
                                                      "create a completion channel",
                                                      "ibv_create_comp_channel")) {
    setup.require_entries_within("max_cqe", setup.port().limits.max_cqe);
  }

  ibv_cq* create() const {
    return ibv_create_cq(setup().context(), entries_, nullptr, channel_.get(), 0);
  }
  static int destroy(ibv_cq* cq) { return ibv_destroy_cq(cq); }

 private:
  int entries_;
  verbs::CompletionChannel channel_;
};

}  // namespace

const Kind kCompletionQueue{.name = "cq",
                            .noun = "completion queue",
                            .create_call = calls::kCreateCq,
                            .destroy_call = "ibv_destroy_cq",
                            .make_pool = make_pool_of<CompletionQueues>,
                            .limit = {"max_cq", read_limit<&ibv_device_attr::max_cq>},
                            .is_queue = true,
                            .with_devx = &kDevxCompletionQueue};

}  // namespace rdmascope::benchmarks::resource
