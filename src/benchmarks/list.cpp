#include "benchmarks/list.h"

#include "benchmarks/bandwidth/bandwidth.h"
#include "benchmarks/check/check.h"
#include "benchmarks/connect/connect.h"
#include "benchmarks/latency/latency.h"
#include "benchmarks/registration/registration.h"
#include "benchmarks/resource/resource.h"
#include "benchmarks/startup/startup.h"

namespace rdmascope::benchmarks {

const BenchmarkList& all() {
  static const BenchmarkList kAll{
      &connect::kBenchmark, &resource::kBenchmark, &latency::kBenchmark,     &bandwidth::kBenchmark,
      &check::kBenchmark,   &startup::kBenchmark,  &registration::kBenchmark};
  return kAll;
}

}  // namespace rdmascope::benchmarks
