#include "benchmarks/bandwidth/metrics.h"

namespace rdmascope::benchmarks::bandwidth {

const result::Declaration kDeclared{
    .metrics = {&kBytes, &kMessagesPerSecond, &kBytesPerSecond, &kBitsPerSecond,
                &kClientBytesPerSecond, &kServerBytesPerSecond, &kLinkFraction, &kClientCpuFraction,
                &kServerCpuFraction, &kClientCpuNs, &kServerCpuNs, &kSent, &kLostFraction,
                &kChurnedMessages, &kChurnedMessagesPerSecond, &kChurnedBytesPerSecond,
                &kChurnRateRatio}};

}  // namespace rdmascope::benchmarks::bandwidth
