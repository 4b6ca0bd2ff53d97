#include "bench/benchmark.h"
#include "bench/connect/connect.h"
#include "bench/doctor/doctor.h"
#include "bench/resource/resource.h"
#include "bench/startup/startup.h"
#include "bench/traffic/traffic.h"

namespace rdmascope::bench {

const std::vector<const Benchmark*>& all_benchmarks() {
  static const std::vector<const Benchmark*> kAll{
      &connect::kBenchmark, &resource::kBenchmark, &traffic::kLatency,  &traffic::kBandwidth,
      &traffic::kCheck,     &startup::kBenchmark,  &doctor::kBenchmark,
  };
  return kAll;
}

}  // namespace rdmascope::bench
