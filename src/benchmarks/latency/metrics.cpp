#include "benchmarks/latency/metrics.h"

namespace rdmascope::benchmarks::latency {

const result::Declaration kDeclared{
    .metrics = {&kMessagesPerSecond, &kOneWayEstimateNs, &kClientCyclesPerSecond,
                &kServerCyclesPerSecond, &kChurnMeanRatio, &kChurnP50Ratio, &kChurnP99Ratio}};

}  // namespace rdmascope::benchmarks::latency
