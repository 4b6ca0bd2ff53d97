#include "result/figure.h"

#include <fmt/format.h>

namespace rdmascope::result {

Figure Figure::of(const Metric& metric) {
  return {.name = std::string(metric.name), .unit = metric.unit, .better = metric.better};
}

Figure Figure::of(std::string_view step, Side side, Statistic statistic) {
  const bool counts = statistic == Statistic::count || statistic == Statistic::failed;
  return {std::string(step), statistic, side, counts ? Unit::count : Unit::nanoseconds,
          counts ? Better::neither : Better::less};
}

std::string Figure::key() const {
  if (!statistic) return name;
  return fmt::format("{}{}.{}{}", side == Side::server ? "server." : "", name, name_of(*statistic),
                     is_time() ? "_ns" : "");
}

std::optional<double> Figure::in(const Result& result) const {
  if (*this == of(kElapsed)) return static_cast<double>(result.elapsed_ns);
  if (!statistic) return number_in(result.metrics, name);
  const Step* step = result.find_step(name, side);
  if (step == nullptr || (is_time() && step->samples.count == 0)) return std::nullopt;
  if (statistic == Statistic::failed) return static_cast<double>(step->failed);
  if (statistic == Statistic::span) return static_cast<double>(step->span_ns);
  return statistic_of(step->samples, *statistic);
}

}  // namespace rdmascope::result
