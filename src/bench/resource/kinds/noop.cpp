#include "bench/resource/pool.h"

namespace rdmascope::bench::resource {
namespace {

/// Nothing on the clock: what is left is the cost of measuring.
class Noops : public Maker {
 public:
  using Maker::Maker;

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

}  // namespace rdmascope::bench::resource
