#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// CQs of --entries entries, on one completion channel.
class CompletionQueues : public Maker {
 public:
  explicit CompletionQueues(const Station& station)
      : Maker(station),
        entries_(static_cast<int>(station.options.entries)),
        channel_(verbs::own<verbs::CompletionChannel>(ibv_create_comp_channel(station.context()),
                                                      "create a completion channel",
                                                      "ibv_create_comp_channel")) {
    station.workbench->require_within("entries", entries_, "max_cqe",
                                      station.port().limits.max_cqe);
  }

  ibv_cq* create() const {
    return ibv_create_cq(station().context(), entries_, nullptr, channel_.get(), 0);
  }
  static int destroy(ibv_cq* cq) { return ibv_destroy_cq(cq); }

 private:
  int entries_;
  verbs::CompletionChannel channel_;
};

}  // namespace

const Kind kCompletionQueue{.name = "cq",
                            .noun = "completion queue",
                            .create_call = "ibv_create_cq",
                            .destroy_call = "ibv_destroy_cq",
                            .make_pool = make_pool_of<CompletionQueues>,
                            .limit = {"max_cq", read_limit<&ibv_device_attr::max_cq>},
                            .is_queue = true};

}  // namespace rdmascope::benchmarks::resource
