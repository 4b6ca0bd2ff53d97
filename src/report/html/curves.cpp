#include <cmath>

#include "base/text.h"
#include "catalog/schemas.h"
#include "report/html/drawing.h"

namespace rdmascope::report::html {

// The charts of a figure against a population, a rate, a percentile or a swept option.
namespace {

void add_curve(LineChart& chart, std::string name, const RunPoint& point, std::vector<Spot> spots) {
  if (spots.size() > 1) chart.curves.push_back({std::move(name), point.run, std::move(spots)});
}

std::string draw_population(const Subject& subject, const std::string& step,
                            result::Times result::PopulationBand::*times) {
  LineChart chart{step + " p50 against population",
                  axis_for(Unit::count, true, "objects alive, at most"),
                  axis_for(Unit::nanoseconds, true)};
  for (const RunPoint& point : subject.points) {
    std::vector<Spot> spots;
    for (const result::PopulationBand& band : point.example().details.population) {
      if (const auto time = (band.*times).p50_ns)
        spots.push_back({static_cast<double>(band.last), static_cast<double>(*time)});
    }
    add_curve(chart, subject.names.parameters(point.example()), point, spots);
  }
  return draw(chart, subject.run_names);
}

std::string draw_rate_curve(const Subject& subject) {
  using result::RateTrial;
  LineChart chart{"full_connect against the offered rate",
                  axis_for(Unit::per_second, false, "connections offered"),
                  axis_for(Unit::nanoseconds, true)};
  for (const RunPoint& point : subject.points) {
    for (const auto& [name, statistic] :
         {std::pair{"p50", &RateTrial::p50_ns}, {"p99", &RateTrial::p99_ns}}) {
      std::vector<Spot> spots;
      for (const RateTrial& trial : point.example().details.curve) {
        if (const auto time = trial.*statistic)
          spots.push_back({static_cast<double>(trial.rate), static_cast<double>(*time)});
      }
      add_curve(chart, join_names({subject.names.parameters(point.example()), name}), point, spots);
    }
  }
  return draw(chart, subject.run_names);
}

// x is "one sample in x is slower": 1 for the minimum, 2 for the median, 100 for p99.
std::vector<Spot> tail_of(const stats::Distribution& samples) {
  constexpr double kSpotsPerNine = 24;
  const auto count = static_cast<double>(samples.count);
  std::vector<Spot> spots;
  for (int index = 0; std::pow(10, index / kSpotsPerNine) < count; ++index) {
    const double one_in = std::pow(10, index / kSpotsPerNine);
    spots.push_back({one_in, static_cast<double>(samples.percentile(100 - 100 / one_in))});
  }
  spots.push_back({count, static_cast<double>(samples.max)});
  return spots;
}

std::string percentile_text(double one_in) {
  return one_in <= 1 ? "min"
                     : fmt::format("p{:.{}g}", 100 - 100 / one_in,
                                   std::max(2, static_cast<int>(std::ceil(std::log10(one_in)))));
}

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

std::vector<Curve> curves_along(const std::string& key, const result::Figure& figure,
                                const Subject& subject) {
  std::vector<Curve> all;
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
  std::erase_if(all, [](const Curve& curve) { return curve.spots.size() < 2; });
  return all;
}

std::string draw_sweep(const std::string& key, const result::Figure& figure,
                       const Subject& subject) {
  LineChart chart{.title = fmt::format("{} against {}", figure_name(figure), key),
                  .curves = curves_along(key, figure, subject)};
  std::set<double> places;
  std::set<double> values;
  for (const Curve& curve : chart.curves) {
    for (const Spot& spot : curve.spots) {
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

std::string draw_curves(const Subject& subject) {
  return draw_population(subject, "create", &result::PopulationBand::create) +
         draw_population(subject, "destroy", &result::PopulationBand::destroy) +
         draw_rate_curve(subject);
}

std::string draw_tails(const Subject& subject) {
  std::map<std::string, LineChart> charts;
  for (const RunPoint& point : subject.points) {
    for (const Step* step : schema_of(point.example()).main_steps(point.example())) {
      const stats::Distribution samples = point.merged(step->name, step->side);
      LineChart& chart = charts[step_name(step->name, step->side) +
                                (step->is_queued ? ", with its queueing" : "")];
      chart.curves.push_back(
          {subject.names.parameters(point.example()), point.run, tail_of(samples)});
      if (chart.x.ticks.empty()) chart.x.ticks = {1, 2, 10};
      while (chart.x.ticks.back() < static_cast<double>(samples.count)) {
        chart.x.ticks.push_back(10 * chart.x.ticks.back());
      }
    }
  }
  std::string text;
  for (auto& [name, chart] : charts) {
    chart.title = "Distribution of " + name;
    chart.x = {"percentile", percentile_text, true, chart.x.ticks};
    chart.marks_spots = false;
    chart.y = axis_for(Unit::nanoseconds, true);
    text += draw(chart, subject.run_names);
  }
  return text;
}

std::string draw_sweeps(const Subject& subject) {
  std::string text;
  for (const std::string& key : subject.names.keys(subject.benchmark)) {
    for (const result::Figure& figure : swept_figures(subject))
      text += draw_sweep(key, figure, subject);
  }
  return text;
}

}  // namespace rdmascope::report::html
