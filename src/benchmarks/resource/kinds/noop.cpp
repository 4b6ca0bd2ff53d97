#include "benchmarks/resource/pool.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// Nothing on the clock: what is left is the cost of measuring.
class Noops : public Factory {
 public:
  using Factory::Factory;

  Noops* create() { return this; }
  static int destroy(Noops* /*nothing*/) { return 0; }
};

}  // namespace

const Kind kNoop{.name = "noop",
                 .noun = "empty operation",
                 .create_call = "nothing",
                 .destroy_call = "nothing",
                 .make_pool = make_pool_of<Noops>,
                 .needs_device = false};

}  // namespace rdmascope::benchmarks::resource
