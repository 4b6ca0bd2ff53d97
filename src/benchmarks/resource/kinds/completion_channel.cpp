#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

class CompletionChannels : public Factory {
 public:
  using Factory::Factory;

  ibv_comp_channel* create() const { return ibv_create_comp_channel(setup().context()); }
  static int destroy(ibv_comp_channel* channel) { return ibv_destroy_comp_channel(channel); }
};

}  // namespace

const Kind kCompletionChannel{.name = "channel",
                              .noun = "completion channel",
                              .create_call = "ibv_create_comp_channel",
                              .destroy_call = "ibv_destroy_comp_channel",
                              .make_pool = make_pool_of<CompletionChannels>,
                              .descriptors = 1};

}  // namespace rdmascope::benchmarks::resource
