#pragma once

#include "benchmarks/bandwidth/bandwidth.h"
#include "benchmarks/check/metrics.h"
#include "benchmarks/latency/latency.h"
#include "run/runner.h"
#include "verbs/device_filter.h"

namespace rdmascope::app {

/// Traffic runs on all the ports of a list at once. Any other benchmark does as `otherwise` says.
/// Throws a usage error for a list that cannot be honoured.
inline PortUse port_use_of(const Job& job, const std::vector<std::string>& peers,
                           PortUse otherwise) {
  const auto common = options::from_json<CommonOptions>(job.points.front());
  const Benchmark* benchmark = job.benchmark;
  const bool is_traffic = benchmark == &benchmarks::bandwidth::kBenchmark ||
                          benchmark == &benchmarks::latency::kBenchmark ||
                          benchmark->declared == &benchmarks::check::kDeclared;
  // An address belongs to one port.
  if (!verbs::names_several(common.port.device) || !common.port.bind.empty()) return PortUse::best;
  const PortUse use = is_traffic ? PortUse::at_once : otherwise;
  if (use != PortUse::best && peers.size() > 1) {
    throw usage_error("--device " + common.port.device + " takes one PEER",
                      "name one device, or run it once for each");
  }
  return use;
}

}  // namespace rdmascope::app
