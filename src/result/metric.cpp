#include "result/metric.h"

#include <algorithm>

namespace rdmascope::result {

const Metric* Declaration::metric(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found == metrics.end() ? nullptr : *found;
}

DeclaredStep Declaration::step(std::string_view name, Side side) const {
  const auto found = std::ranges::find(steps(side), name, &DeclaredStep::name);
  return found == steps(side).end() ? DeclaredStep() : *found;
}

std::string Declaration::matrix_figure() const {
  if (!mesh) return "";
  return mesh->metric != nullptr ? std::string(mesh->metric->name)
                                 : std::string(principal_step) + "_p50_ns";
}

Unit unit_in_name(std::string_view name) {
  if (name.ends_with("_ns")) return Unit::nanoseconds;
  if (name.ends_with("_ns_per_gib")) return Unit::nanoseconds_per_gib;
  if (name.ends_with("bytes_per_second")) return Unit::bytes_per_second;
  if (name.ends_with("bits_per_second")) return Unit::bits_per_second;
  if (name.ends_with("_per_second")) return Unit::per_second;
  return name.ends_with("_bytes") ? Unit::bytes : Unit::count;
}

}  // namespace rdmascope::result
