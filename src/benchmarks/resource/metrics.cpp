#include "benchmarks/resource/metrics.h"

namespace rdmascope::benchmarks::resource {

const result::Declaration kDeclared{
    .metrics = {&kCreatesPerSecond, &kDestroysPerSecond, &kCeiling, &kLeaked, &kCreateNsPerGib,
                &kDestroyNsPerGib, &kPageFaultNsPerGib, &kFillNsPerGib, &kLockNsPerGib,
                &kPrefetchNsPerGib, &kCleanupNsPerGib, &kEmptyCleanupNsPerGib}};

}  // namespace rdmascope::benchmarks::resource
