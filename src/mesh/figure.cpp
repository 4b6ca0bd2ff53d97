#include "mesh/figure.h"

#include <fmt/format.h>

#include "benchmarks/list.h"

namespace rdmascope::mesh {
namespace {

const std::vector<FlowFigure>& flow_figures() {
  static const auto kAll = [] {
    std::vector<FlowFigure> all;
    for (const Benchmark* benchmark : benchmarks::all()) {
      const result::Declaration& declared = *benchmark->declared;
      if (!declared.mesh) continue;
      all.push_back({benchmark->name, &declared,
                     declared.mesh->metric != nullptr
                         ? result::Figure::of(*declared.mesh->metric)
                         : result::Figure::of(declared.principal_step, Side::client,
                                              result::Statistic::p50)});
      for (const options::Option& option : benchmark->describe()) {
        if (option.is_local) all.back().local_keys.insert(option.key());
      }
    }
    return all;
  }();
  return kAll;
}

}  // namespace

std::optional<double> FlowFigure::of(const result::Result& result) const {
  if (result.status != result::Status::ok) return {};
  return source.in(result).value_or(0);
}

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  for (const FlowFigure& known : flow_figures()) names.emplace_back(known.benchmark);
  return names;
}

std::string benchmark_choices() {
  std::string text = fmt::format("{}", fmt::join(benchmark_names(), ", "));
  return text.replace(text.rfind(','), 1, " or");
}

const FlowFigure& figure_of(std::string_view benchmark) {
  for (const FlowFigure& known : flow_figures()) {
    if (known.benchmark == benchmark) return known;
  }
  throw usage_error(fmt::format("--benchmark cannot be '{:.40}'", benchmark),
                    fmt::format("choose from {}", fmt::join(benchmark_names(), ", ")));
}

}  // namespace rdmascope::mesh
