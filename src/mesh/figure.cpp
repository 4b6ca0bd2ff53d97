#include "mesh/figure.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "benchmarks/list.h"

namespace rdmascope::mesh {
namespace {

constexpr std::array kFigures = {
    Figure{"connect", "connections_per_second", true},
    Figure{"latency", "round_trip_p50_ns", false},
    Figure{"bandwidth", "bytes_per_second", true},
    Figure{"check", "elapsed_ns", false},
};

}  // namespace

std::optional<double> Figure::of(const result::Result& result) const {
  if (result.status != result::Status::ok) return {};
  if (name == "elapsed_ns") return static_cast<double>(result.elapsed_ns);
  if (name != "round_trip_p50_ns") return result.metrics.value(std::string(name), 0.0);
  const result::Step* round_trip = result.find_step("round_trip");
  return round_trip == nullptr ? 0 : static_cast<double>(round_trip->samples.percentile(50));
}

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  for (const Benchmark* benchmark : benchmarks::all()) {
    if (std::ranges::count(kFigures, benchmark->name, &Figure::benchmark) > 0) {
      names.emplace_back(benchmark->name);
    }
  }
  return names;
}

const Figure& figure_of(std::string_view benchmark) {
  for (const Figure& figure : kFigures) {
    if (figure.benchmark == benchmark) return figure;
  }
  throw usage_error(fmt::format("--benchmark cannot be '{:.40}'", benchmark),
                    fmt::format("choose from {}", fmt::join(benchmark_names(), ", ")));
}

}  // namespace rdmascope::mesh
