#include "bench/benchmark.h"
#if __has_include("bench/connect/connect.h")
#include "bench/connect/connect.h"
#endif
#if __has_include("bench/resource/resource.h")
#include "bench/resource/resource.h"
#endif
#if __has_include("bench/startup/startup.h")
#include "bench/startup/startup.h"
#endif
#if __has_include("bench/traffic/traffic.h")
#include "bench/traffic/traffic.h"
#endif
#if __has_include("bench/doctor/doctor.h")
#include "bench/doctor/doctor.h"
#endif

namespace rdmascope::bench {

const std::vector<const Benchmark*>& all_benchmarks() {
  static const std::vector<const Benchmark*> kAll {
#if __has_include("bench/connect/connect.h")
    &connect::kBenchmark,
#endif
#if __has_include("bench/resource/resource.h")
        &resource::kBenchmark,
#endif
#if __has_include("bench/traffic/traffic.h")
        &traffic::kLatency, &traffic::kBandwidth, &traffic::kCheck,
#endif
#if __has_include("bench/startup/startup.h")
        &startup::kBenchmark,
#endif
#if __has_include("bench/doctor/doctor.h")
        &doctor::kBenchmark,
#endif
  };
  return kAll;
}

}  // namespace rdmascope::bench
