#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "report/html/charts.h"
#include "stats/inference.h"

namespace rdmascope::report::html {
namespace {

std::vector<result::Figure> swept_figures(const Subject& subject) {
  std::vector<result::Figure> figures;
  for (const RunPoint& point : subject.points) {
    const result::Schema& schema = schema_of(point.example());
    for (const result::Figure& figure : schema.judged_metrics(point.example()))
      add_once(figures, figure);
    for (const Step* step : schema.main_steps(point.example())) {
      add_once(figures, result::Figure::of(step->name, step->side, result::Statistic::p50));
    }
  }
  return figures;
}

std::optional<double> typical_value(const result::Figure& figure, const RunPoint& point) {
  std::vector<double> values;
  for (const Result* result : point.measured()) {
    if (const double value = figure.in(*result).value_or(0); value > 0) values.push_back(value);
  }
  return values.empty() ? std::nullopt : std::optional(stats::geometric_mean(values));
}

std::vector<Series> series_along(const std::string& key, const result::Figure& figure,
                                 const Subject& subject) {
  std::vector<Series> all;
  std::map<std::pair<std::string, size_t>, size_t> places;
  for (const RunPoint& point : subject.points) {
    const Json place = point.example().parameters.value(key, Json());
    const auto value = typical_value(figure, point);
    if (!place.is_number() || !value) continue;
    const std::string name = subject.names.parameters(point.example(), key);
    const auto [known, is_new] = places.try_emplace({name, point.run}, all.size());
    if (is_new) all.push_back({name, point.run});
    all[known->second].spots.push_back({place.get<double>(), *value});
  }
  std::erase_if(all, [](const Series& series) { return series.spots.size() < 2; });
  return all;
}

std::string draw_sweep(const std::string& key, const result::Figure& figure,
                       const Subject& subject) {
  LineChart chart{.title = fmt::format("{} against {}", figure_name(figure), key),
                  .series = series_along(key, figure, subject)};
  std::set<double> places;
  std::set<double> values;
  for (const Series& series : chart.series) {
    for (const Spot& spot : series.spots) {
      if (spot.x >= 0 && spot.x < 1e19) places.insert(spot.x);
      values.insert(spot.y);
    }
  }
  if (places.size() < 2) return "";
  const auto text = [&](double place) {
    const Json value = place == std::floor(place) && place < 1e19
                           ? Json(static_cast<uint64_t>(place))
                           : Json(place);
    return parameter_text({subject.benchmark, {{key, value}}}, key);
  };
  // Marks at the points themselves would crowd a linear axis, which a 0 forces.
  chart.x = {key, text, *places.begin() > 0};
  if (chart.x.is_logarithmic) chart.x.ticks.assign(places.begin(), places.end());
  chart.y = axis_for(figure.unit, *values.rbegin() > 20 * *values.begin());
  return draw(chart, subject.run_names);
}

}  // namespace

std::string draw_sweeps(const Subject& subject) {
  std::string text;
  for (const std::string& key : subject.names.keys(subject.benchmark)) {
    for (const result::Figure& figure : swept_figures(subject))
      text += draw_sweep(key, figure, subject);
  }
  return text;
}

}  // namespace rdmascope::report::html
