#include "benchmarks/connect/metrics.h"

namespace rdmascope::benchmarks::connect {

const result::Declaration kDeclared{
    .metrics = {&kConnectionsPerSecond, &kHighestRatePerSecond, &kResolveRetries, &kBatches}};

}  // namespace rdmascope::benchmarks::connect
