#pragma once

#include "benchmarks/bandwidth.h"
#include "benchmarks/check.h"
#include "benchmarks/connect/connect.h"
#include "benchmarks/latency.h"
#include "benchmarks/registration.h"
#include "benchmarks/resource/resource.h"
#include "benchmarks/startup/startup.h"
#include "flow/benchmark.h"

namespace rdmascope::benchmarks {

/// Each has a command, and can stand in a plan.
inline const BenchmarkList& all() {
  static const BenchmarkList kAll{
      &connect::kBenchmark, &resource::kBenchmark, &latency::kBenchmark,     &bandwidth::kBenchmark,
      &check::kBenchmark,   &startup::kBenchmark,  &registration::kBenchmark};
  return kAll;
}

}  // namespace rdmascope::benchmarks
