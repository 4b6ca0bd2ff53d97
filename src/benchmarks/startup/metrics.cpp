#include "benchmarks/startup/metrics.h"

namespace rdmascope::benchmarks::startup {

const result::Declaration kDeclared{.metrics = {&kUnaccountedNs}};

}  // namespace rdmascope::benchmarks::startup
