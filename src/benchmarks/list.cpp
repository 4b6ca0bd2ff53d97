#include "benchmarks/list.h"

#include "benchmarks/connect/connect.h"
#include "benchmarks/resource/resource.h"
#include "benchmarks/startup/startup.h"
#include "traffic/traffic.h"

namespace rdmascope::benchmarks {

const BenchmarkList& all() {
  static const BenchmarkList kAll{&connect::kBenchmark, &resource::kBenchmark,
                                  &traffic::kLatency,   &traffic::kBandwidth,
                                  &traffic::kCheck,     &startup::kBenchmark};
  return kAll;
}

}  // namespace rdmascope::benchmarks
