#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "benchmarks/list.h"
#include "result/figure.h"

namespace rdmascope::mesh {

/// The benchmarks that a mesh can run.
inline BenchmarkList flow_benchmarks() {
  BenchmarkList all = benchmarks::all();
  std::erase_if(all, [](const Benchmark* benchmark) { return !benchmark->declared->mesh; });
  return all;
}

/// "connect, latency, check"
inline std::string flow_benchmark_names() {
  std::vector<std::string_view> names;
  for (const Benchmark* benchmark : flow_benchmarks()) names.push_back(benchmark->name);
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Throws a usage error for any other.
inline const Benchmark& flow_benchmark_named(const std::string& name) {
  for (const Benchmark* benchmark : flow_benchmarks()) {
    if (benchmark->name == name) return *benchmark;
  }
  throw usage_error(fmt::format("--benchmark cannot be '{:.40}'", name),
                    "choose from " + flow_benchmark_names());
}

/// The one number of a flow that stands in the matrix.
inline result::Figure flow_figure(const result::Declaration& declared) {
  if (declared.mesh && declared.mesh->metric != nullptr) {
    return result::Figure::of(*declared.mesh->metric);
  }
  return result::Figure::of(declared.principal_step, Side::client, result::Statistic::p50);
}

}  // namespace rdmascope::mesh
