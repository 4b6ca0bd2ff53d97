#include "result/figure.h"

#include <map>

namespace rdmascope::result {
namespace {

std::optional<double> statistic_of(const Step& step, const std::string& name) {
  static const std::map<std::string, double> kPercentiles{
      {"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p999", 99.9}, {"max", 100}};
  if (name == "count") return static_cast<double>(step.samples.count);
  if (name == "failed") return static_cast<double>(step.failed);
  if (step.samples.count == 0) return std::nullopt;
  if (name == "mean") return step.samples.mean();
  if (name == "stddev") return step.samples.standard_deviation();
  if (name == "span") return static_cast<double>(step.span_ns);
  return static_cast<double>(step.samples.percentile(kPercentiles.at(name)));
}

}  // namespace

std::string Figure::key() const {
  if (step.empty()) return name;
  const bool counts = name == "count" || name == "failed";
  return (side == "client" ? "" : side + '.') + step + '.' + name + (counts ? "" : "_ns");
}

bool Figure::is_rate() const {
  return name.ends_with("_per_second") && !name.ends_with("cycles_per_second") &&
         name != "bits_per_second";
}

std::optional<double> Figure::in(const Result& result) const {
  if (!step.empty()) {
    const Step* found = result.find_step(step, side);
    return found == nullptr ? std::nullopt : statistic_of(*found, name);
  }
  if (name == "elapsed_ns") return static_cast<double>(result.elapsed_ns);
  const auto found = result.metrics.find(name);
  if (found == result.metrics.end() || !found->is_number()) return std::nullopt;
  return found->get<double>();
}

const std::vector<std::string>& statistic_names() {
  static const std::vector<std::string> kNames{"p50", "p90",    "p99",  "p999",  "mean",  "min",
                                               "max", "stddev", "span", "count", "failed"};
  return kNames;
}

std::string principal_step(std::string_view benchmark) {
  static const std::map<std::string_view, std::string> kSteps{{"connect", "full_connect"},
                                                              {"resource", "create"},
                                                              {"latency", "round_trip"},
                                                              {"startup", "first_byte"}};
  const auto found = kSteps.find(benchmark);
  return found == kSteps.end() ? "" : found->second;
}

std::vector<const Step*> main_steps(const Result& result) {
  constexpr size_t kFew = 2;
  const Json inner = result.parameters.value("benchmark", Json());  // that of a mesh
  const Step* principal = result.find_step(
      principal_step(inner.is_string() ? inner.get<std::string>() : result.benchmark));
  std::vector<const Step*> steps;
  for (const Step& step : result.steps) {
    if (step.samples.count > 0) steps.push_back(&step);
  }
  if (steps.size() <= kFew || principal == nullptr) return steps;
  std::erase_if(steps, [&](const Step* step) {
    return step != principal && step->name != "destroy" &&
           step->name != "churned_" + principal->name;
  });
  return steps;
}

}  // namespace rdmascope::result
