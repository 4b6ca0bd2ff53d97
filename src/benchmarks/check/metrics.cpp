#include "benchmarks/check/metrics.h"

namespace rdmascope::benchmarks::check {

const result::Declaration kDeclared{.metrics = {&kCorrupt}};

}  // namespace rdmascope::benchmarks::check
